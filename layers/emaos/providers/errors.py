"""Why a provider did not serve a request."""


class NotServed(Exception):
    """The provider did no work, and bills nothing."""


class Throttled(NotServed): ...


class ModelUnavailable(NotServed): ...


class Unreachable(ModelUnavailable): ...
