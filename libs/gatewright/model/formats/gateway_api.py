"""How the Gateway API marks its CRDs, and the release that Gatewright brings."""

BUNDLE_VERSION = "gateway.networking.k8s.io/bundle-version"
CHANNEL = "gateway.networking.k8s.io/channel"
STANDARD = "standard"

VERSION_TO_PULL = "v1.5.1"
RELEASES = "https://github.com/kubernetes-sigs/gateway-api/releases/download"
RELEASE_FILE = "standard-install.yaml"
