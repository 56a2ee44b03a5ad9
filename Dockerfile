# Gatewright's image: the services, Helm and a filled chart store. docs/deploying.md says how to build it.
ARG PYTHON_IMAGE=docker.io/library/python:3.11-slim-bookworm

FROM ${PYTHON_IMAGE} AS helm
ARG HELM_VERSION=v4.2.0
ARG HELM_DOWNLOADS=https://get.helm.sh
# Without a value, the archive is checked against the sum that is published beside it, which plain HTTP would not protect.
ARG HELM_SHA256=
WORKDIR /download
RUN set -eu; \
    platform="linux-$(dpkg --print-architecture | sed s/ppc64el/ppc64le/)"; \
    url="${HELM_DOWNLOADS}/helm-${HELM_VERSION}-${platform}.tar.gz"; \
    fetch() { python3 -c 'import sys, urllib.request; urllib.request.urlretrieve(*sys.argv[1:])' "$@"; }; \
    if [ -z "$HELM_SHA256" ] && ! echo "$url" | grep -Eq '^(https://|http://(127\.0\.0\.1|localhost)(:[0-9]+)?/)'; then \
        echo "HELM_DOWNLOADS must use HTTPS, unless HELM_SHA256 is set" >&2; exit 1; \
    fi; \
    fetch "$url" helm.tar.gz; \
    if [ -n "$HELM_SHA256" ]; then echo "$HELM_SHA256" >sum; else fetch "$url.sha256sum" sum; fi; \
    echo "$(cut -d' ' -f1 sum)  helm.tar.gz" | sha256sum --check; \
    tar --extract --file helm.tar.gz --no-same-owner --strip-components 1 "$platform/helm"

FROM ${PYTHON_IMAGE} AS build
ARG PIP_INDEX_URL
ARG PIP_FIND_LINKS
ARG PIP_NO_INDEX
ENV PATH=/opt/gatewright/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
# Dependencies come first, so that a change to the code reuses this layer. Only the sandbox needs py-rattler.
COPY pyproject.toml constraints.txt ./
RUN python3 -m venv /opt/gatewright \
    && python3 -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
    | grep -v '^py-rattler' >requirements.txt \
    && pip install --no-compile --requirement requirements.txt --constraint constraints.txt \
    # The root file system is read-only at run time, so bytecode that is missing would be compiled on every start.
    && python3 -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/gatewright/lib
COPY README.md ./
COPY libs libs
COPY services services
RUN pip install --no-compile --no-deps . \
    && python3 -m compileall -q --invalidation-mode unchecked-hash /opt/gatewright/lib/python*/site-packages/gatewright

COPY --from=helm /download/helm /usr/local/bin/helm
# Separated by spaces. Upgrades go one minor at a time, so keep the minor that your clusters run now.
ARG ISTIO_VERSIONS="v1.29-latest v1.30-latest v1.31-latest"
# A Helm repository or an OCI registry. Without a value, Istio's.
ARG ISTIO_CHART_SOURCE=
# With `true`, that source may be on plain HTTP.
ARG GATEWRIGHT_CHART_PLAIN_HTTP=
# Without a value, the release that Gatewright was tested with.
ARG GATEWAY_API_VERSION=
# Where VERSION/standard-install.yaml is. Without a value, the project's own releases; but a build from a mirror of
# Istio's charts may have no way there, and then does without.
ARG GATEWAY_API_SOURCE=
ENV GATEWRIGHT_CHARTS=/opt/gatewright/charts
RUN gatewright charts pull $ISTIO_VERSIONS ${ISTIO_CHART_SOURCE:+--from "$ISTIO_CHART_SOURCE"} \
    && if [ -n "$GATEWAY_API_SOURCE" ] || [ -z "$ISTIO_CHART_SOURCE" ]; then \
        gatewright charts pull-gateway-api $GATEWAY_API_VERSION ${GATEWAY_API_SOURCE:+--from "$GATEWAY_API_SOURCE"}; \
    fi \
    && chmod -R a+rX "$GATEWRIGHT_CHARTS"

FROM ${PYTHON_IMAGE}
LABEL org.opencontainers.image.title=Gatewright \
      org.opencontainers.image.description="Installs Istio's control plane for a GatewayClass and keeps it correct"
COPY --from=helm /download/helm /usr/local/bin/helm
COPY --from=build /opt/gatewright /opt/gatewright
# Each TLS connection reserves 256 KiB, and a watch uses little of it. Mapped apart, the rest takes no memory.
ENV MALLOC_MMAP_THRESHOLD_=262144
# Everything is readable by all and only /tmp is written, so any user id will do, as OpenShift requires.
ENV PATH=/opt/gatewright/bin:$PATH \
    HOME=/tmp \
    PYTHONUNBUFFERED=1 \
    GATEWRIGHT_CHARTS=/opt/gatewright/charts \
    GATEWRIGHT_CHART_PULL=never \
    GATEWRIGHT_HTTP=:8080
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["gatewright"]
CMD ["serve", "all"]
