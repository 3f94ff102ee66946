"""IAM condition keys that the stack's policies use, and that ministack leaves out."""

from typing import Any

from ministack.core import iam_actions

from .patching import around


def install() -> None:
    @around(iam_actions, "_s3_object_context")
    def _(original: Any, action: str, query: Any, path: str, headers: dict[str, str]) -> Any:
        context = original(action, query, path, headers)
        if "if-none-match" in headers:
            context["s3:if-none-match"] = headers["if-none-match"]
        return context
