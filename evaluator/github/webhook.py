"""Sends a message to a Slack-compatible incoming webhook."""

import time

import requests

_ATTEMPTS = 3
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b"})


def notify(url: str, text: str, link: str) -> str | None:
    """Send the message, and return None, or a description of what went wrong.

    The description never contains the URL, which is a secret.
    """
    message = {"text": f"{text.translate(_ESCAPES)}\n{link}"}
    for attempt in range(_ATTEMPTS):
        time.sleep(attempt)
        try:
            status = requests.post(url, json=message, timeout=10, allow_redirects=False).status_code
        except ValueError:
            return "it is not a URL"
        except requests.RequestException as error:
            problem = f"it could not be reached ({type(error).__name__})"
            continue
        if status < 300:
            return None
        problem = f"it answered {status}"
        if status < 500 and status != 429:
            break
    return problem
