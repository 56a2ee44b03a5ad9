"""Values that the sandbox's played programs take as the real ones do in the traffic suite."""

HIDING = {"meshConfig": {"discoverySelectors": [{"matchLabels": {"seen": "yes"}}]}}
UNEXPORTED = {"meshConfig": {"defaultServiceExportTo": ["~"]}}
UNREADABLE = {"meshConfig": {"accessLogEncoding": "json"}}
FAILING_UNDER_TRAFFIC = {"meshConfig": {"defaultConfig": {"proxyHeaders": {"requestId": {"disabled": True}}}}}
EXITING_PROXY = {"global": {"proxy": {"image": "example.com/exits:1"}}}
EXITING_ISTIOD = {"pilot": {"image": "example.com/exits:1"}}
