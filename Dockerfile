# crewgate as an image, for any CI or cron host. See docs/sandboxes.md.
#
#   docker build -t crewgate .
#   docker run --rm -v "$PWD:/project" -v /var/run/docker.sock:/var/run/docker.sock \
#       -e OPENAI_API_KEY crewgate run --tier nightly

# Any image with Python 3.11 or later, and its venv module.
ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}

# Never fall back to the local sandbox: there, the crew could open the engine's socket.
ENV PATH=/opt/crewgate/bin:$PATH \
    CREWGATE_SANDBOX=docker
WORKDIR /project
ENTRYPOINT ["crewgate"]
CMD ["run"]

COPY . /usr/src/crewgate
RUN python3 -m venv /opt/crewgate \
    && /opt/crewgate/bin/pip install --no-cache-dir --disable-pip-version-check \
        --constraint /usr/src/crewgate/constraints.txt /usr/src/crewgate
