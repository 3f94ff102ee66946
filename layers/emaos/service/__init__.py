"""The one service layer, behind the CLI, Python, HTTP and S3."""

import emaos.steps  # noqa: F401 (it adds the patterns to the format)
from emaos.service.housekeeping import recover
from emaos.service.runs import Caller, Service

__all__ = ["Caller", "Service", "recover"]
