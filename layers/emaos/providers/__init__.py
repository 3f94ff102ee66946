"""Model providers: a request goes in, and a reply comes out. They know nothing of runs."""

from emaos.providers.messages import ModelRequest
from emaos.providers.tokens import Prepared
from emaos.spec.models import Model


def prepare(model: Model, request: ModelRequest) -> Prepared:
    # Imported here, so that only functions that call a model load LangChain.
    if model.provider == "bedrock":
        from emaos.providers.bedrock import prepare
    else:
        from emaos.providers.compatible import prepare
    return prepare(model, request)
