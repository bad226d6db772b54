"""The proxy that carries a trial's HTTP and HTTPS requests to the services that its tools call.

`connection` works out where a client wants to go, `handler` decides what happens to each request,
and `outbound` reaches the real server. `server` ties them together for one run.
"""
