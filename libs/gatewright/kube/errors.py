"""Every way a Kubernetes request can fail, as our own types."""

from gatewright.model.errors import GatewrightError


class KubeError(GatewrightError):
    pass


class AccessError(KubeError):
    """There is no usable kubeconfig."""


class Unreachable(KubeError):
    """No answer came."""


class ApiError(KubeError):
    """The API server said no."""

    def __init__(self, status: int, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.status = status


class Unauthorized(ApiError):
    pass


class Forbidden(ApiError):
    pass


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    """The object exists already, or a precondition no longer holds."""


class Expired(ApiError):
    """The resourceVersion or continue token is too old."""


class Invalid(ApiError):
    pass


_BY_STATUS: dict[int, tuple[type[ApiError], str]] = {
    401: (Unauthorized, "Renew the credentials."),
    403: (Forbidden, "Grant that right, or lift the policy that denies it."),
    404: (NotFound, ""),
    409: (Conflict, ""),
    410: (Expired, ""),
    422: (Invalid, ""),
}


def api_error(status: int, message: str) -> ApiError:
    error, remedy = _BY_STATUS.get(status, (ApiError, ""))
    return error(status, message if status in _BY_STATUS else f"the API server answered {status}: {message}", remedy)
