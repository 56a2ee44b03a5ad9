apiVersion: v2
name: istiod
description: Gatewright's sample chart. It has istiod's object names and kinds, but it is not Istio.
version: 0.0.0-sample
appVersion: 0.0.0-sample
annotations:
  gatewright.dev/sample: "true"
