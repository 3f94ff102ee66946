"""A scripted stand-in for Bedrock's Converse API. It measures orchestration, never quality.

The last `[[step=ID sleep=S out=N]]` in a request names its step, latency and reply tokens.

A script is a list of rules, `{"step"?, "model"?, "contains"?, "replies": [...]}`. The first
matching rule wins; its replies are used in order and the last repeats. A reply's keys:

    text         sent as written, even when structured output was asked for
    json         merged over the generated instance, delivered the way the request asks
    tool, tools  tool calls, each {"name", "input"}
    error        a name from ERRORS; costs nothing, and is immediate unless `sleep` is given
    stop, sleep, usage   override the stopReason, the latency, the usage fields

In this process, a reply may also be a function from the prompt's text to one.

Over HTTP: POST /model/{id}/converse, POST /script, GET /calls, POST /reset.
POST /model/{id}/invoke embeds as Titan does, by hashing words; those calls are not logged.
"""

from .server import StandIn

__all__ = ["StandIn"]
