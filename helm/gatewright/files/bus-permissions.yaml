# Generated from libs/gatewright/bus/permissions.py by `python -m tools.generate`.
watcher-gateways:
  publish:
    allow:
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.platform.*.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.watcher-gateways.>
    - $JS.API.STREAM.INFO.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.INFO.GATEWRIGHT_REPORTS
    - $JS.API.STREAM.INFO.GATEWRIGHT_STATE
    - $JS.API.STREAM.INFO.KV_gatewright-leases
    - $JS.FC.>
    - $KV.gatewright-leases.watcher-gateways.>
    - gatewright.purge.gateways
    - gatewright.resync.platform.*
    - gatewright.state.gateways.*.>
  subscribe:
    allow:
    - _INBOX_watcher-gateways.>
    - gatewright.resync.gateways.*
    - gatewright.state.platform.*.crd.>
watcher-platform:
  publish:
    allow:
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.platform.*.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.watcher-platform.>
    - $JS.API.STREAM.INFO.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.INFO.GATEWRIGHT_REPORTS
    - $JS.API.STREAM.INFO.GATEWRIGHT_STATE
    - $JS.API.STREAM.INFO.KV_gatewright-leases
    - $JS.FC.>
    - $KV.gatewright-leases.watcher-platform.>
    - gatewright.purge.platform
    - gatewright.resync.platform.*
    - gatewright.state.platform.*.>
  subscribe:
    allow:
    - _INBOX_watcher-platform.>
    - gatewright.resync.platform.*
    - gatewright.state.platform.*.crd.>
watcher-olm:
  publish:
    allow:
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.platform.*.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.watcher-olm.>
    - $JS.API.STREAM.INFO.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.INFO.GATEWRIGHT_REPORTS
    - $JS.API.STREAM.INFO.GATEWRIGHT_STATE
    - $JS.API.STREAM.INFO.KV_gatewright-leases
    - $JS.FC.>
    - $KV.gatewright-leases.watcher-olm.>
    - gatewright.purge.olm
    - gatewright.resync.platform.*
    - gatewright.state.olm.*.>
  subscribe:
    allow:
    - _INBOX_watcher-olm.>
    - gatewright.resync.olm.*
    - gatewright.state.platform.*.crd.>
watcher-operands:
  publish:
    allow:
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.platform.*.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.watcher-operands.>
    - $JS.API.STREAM.INFO.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.INFO.GATEWRIGHT_REPORTS
    - $JS.API.STREAM.INFO.GATEWRIGHT_STATE
    - $JS.API.STREAM.INFO.KV_gatewright-leases
    - $JS.FC.>
    - $KV.gatewright-leases.watcher-operands.>
    - gatewright.purge.operands
    - gatewright.resync.platform.*
    - gatewright.state.operands.*.>
  subscribe:
    allow:
    - _INBOX_watcher-operands.>
    - gatewright.resync.operands.*
    - gatewright.state.platform.*.crd.>
watcher-routes:
  publish:
    allow:
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.platform.*.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.watcher-routes.>
    - $JS.API.STREAM.INFO.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.INFO.GATEWRIGHT_REPORTS
    - $JS.API.STREAM.INFO.GATEWRIGHT_STATE
    - $JS.API.STREAM.INFO.KV_gatewright-leases
    - $JS.FC.>
    - $KV.gatewright-leases.watcher-routes.>
    - gatewright.purge.routes
    - gatewright.resync.platform.*
    - gatewright.state.routes.*.>
  subscribe:
    allow:
    - _INBOX_watcher-routes.>
    - gatewright.resync.routes.*
    - gatewright.state.platform.*.crd.>
installer:
  publish:
    allow:
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_HISTORY.*.gatewright.history.*
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.gateways.*.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.olm.*.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.operands.*.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.platform.*.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.installer.>
    - $JS.API.STREAM.CREATE.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.CREATE.GATEWRIGHT_REPORTS
    - $JS.API.STREAM.CREATE.GATEWRIGHT_STATE
    - $JS.API.STREAM.CREATE.KV_gatewright-leases
    - $JS.API.STREAM.INFO.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.INFO.GATEWRIGHT_REPORTS
    - $JS.API.STREAM.INFO.GATEWRIGHT_STATE
    - $JS.API.STREAM.INFO.KV_gatewright-leases
    - $JS.API.STREAM.MSG.DELETE.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.PURGE.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.PURGE.GATEWRIGHT_STATE
    - $JS.API.STREAM.UPDATE.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.UPDATE.GATEWRIGHT_REPORTS
    - $JS.API.STREAM.UPDATE.GATEWRIGHT_STATE
    - $JS.API.STREAM.UPDATE.KV_gatewright-leases
    - $JS.FC.>
    - $KV.gatewright-leases.installer.>
    - gatewright.history.*
    - gatewright.purge.*
    - gatewright.report.>
    - gatewright.resync.gateways.*
    - gatewright.resync.olm.*
    - gatewright.resync.operands.*
    - gatewright.resync.platform.*
  subscribe:
    allow:
    - _INBOX_installer.>
    - gatewright.ask.why.*
    - gatewright.purge.*
  allow_responses: true
status:
  publish:
    allow:
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_HISTORY.*.gatewright.history.*
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_REPORTS.*.gatewright.report.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.gateways.*.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.olm.*.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.platform.*.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.status.>
    - $JS.API.STREAM.INFO.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.INFO.GATEWRIGHT_REPORTS
    - $JS.API.STREAM.INFO.GATEWRIGHT_STATE
    - $JS.API.STREAM.INFO.KV_gatewright-leases
    - $JS.FC.>
    - $KV.gatewright-leases.status.>
    - gatewright.resync.gateways.*
    - gatewright.resync.olm.*
    - gatewright.resync.platform.*
  subscribe:
    allow:
    - _INBOX_status.>
endpoints:
  publish:
    allow:
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.endpoints.*.holders
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.gateways.*.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.platform.*.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.routes.*.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.endpoints.>
    - $JS.API.STREAM.INFO.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.INFO.GATEWRIGHT_REPORTS
    - $JS.API.STREAM.INFO.GATEWRIGHT_STATE
    - $JS.API.STREAM.INFO.KV_gatewright-leases
    - $JS.FC.>
    - $KV.gatewright-leases.endpoints.>
    - gatewright.purge.endpoints
    - gatewright.report.*._gateways
    - gatewright.resync.gateways.*
    - gatewright.resync.platform.*
    - gatewright.resync.routes.*
    - gatewright.state.endpoints.*.holders
  subscribe:
    allow:
    - _INBOX_endpoints.>
    - gatewright.ask.endpoints.*
    - gatewright.ask.gateways.*
  allow_responses: true
schema:
  publish:
    allow:
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.platform.*.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.schema.>
    - $JS.API.STREAM.INFO.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.INFO.GATEWRIGHT_REPORTS
    - $JS.API.STREAM.INFO.GATEWRIGHT_STATE
    - $JS.API.STREAM.INFO.KV_gatewright-leases
    - $JS.FC.>
    - $KV.gatewright-leases.schema.>
    - gatewright.resync.platform.*
    - gatewright.schema.*
  subscribe:
    allow:
    - _INBOX_schema.>
    - gatewright.ask.schema.*
  allow_responses: true
console:
  publish:
    allow:
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_HISTORY.*.gatewright.history.*
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_REPORTS.*.gatewright.report.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.gateways.*.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.olm.*.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.operands.*.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.platform.*.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.routes.*.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.console.>
    - $JS.API.STREAM.INFO.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.INFO.GATEWRIGHT_REPORTS
    - $JS.API.STREAM.INFO.GATEWRIGHT_STATE
    - $JS.API.STREAM.INFO.KV_gatewright-leases
    - $JS.FC.>
    - $KV.gatewright-leases.console.>
    - gatewright.ask.endpoints.*
    - gatewright.ask.gateways.*
    - gatewright.ask.schema.*
    - gatewright.ask.why.*
    - gatewright.resync.gateways.*
    - gatewright.resync.olm.*
    - gatewright.resync.operands.*
    - gatewright.resync.platform.*
    - gatewright.resync.routes.*
  subscribe:
    allow:
    - _INBOX_console.>
    - gatewright.schema.*
fleet:
  publish:
    allow:
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.platform.*.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.fleet.>
    - $JS.API.STREAM.INFO.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.INFO.GATEWRIGHT_REPORTS
    - $JS.API.STREAM.INFO.GATEWRIGHT_STATE
    - $JS.API.STREAM.INFO.KV_gatewright-leases
    - $JS.FC.>
    - $KV.gatewright-leases.fleet.>
    - gatewright.resync.platform.*
  subscribe:
    allow:
    - _INBOX_fleet.>
all:
  publish:
    allow:
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_HISTORY.*.gatewright.history.*
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_REPORTS.*.gatewright.report.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.endpoints.*.holders
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.gateways.*.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.olm.*.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.operands.*.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.platform.*.>
    - $JS.API.CONSUMER.CREATE.GATEWRIGHT_STATE.*.gatewright.state.routes.*.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.console.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.endpoints.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.fleet.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.installer.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.schema.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.status.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.watcher-gateways.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.watcher-olm.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.watcher-operands.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.watcher-platform.>
    - $JS.API.CONSUMER.CREATE.KV_gatewright-leases.*.$KV.gatewright-leases.watcher-routes.>
    - $JS.API.STREAM.CREATE.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.CREATE.GATEWRIGHT_REPORTS
    - $JS.API.STREAM.CREATE.GATEWRIGHT_STATE
    - $JS.API.STREAM.CREATE.KV_gatewright-leases
    - $JS.API.STREAM.INFO.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.INFO.GATEWRIGHT_REPORTS
    - $JS.API.STREAM.INFO.GATEWRIGHT_STATE
    - $JS.API.STREAM.INFO.KV_gatewright-leases
    - $JS.API.STREAM.MSG.DELETE.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.PURGE.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.PURGE.GATEWRIGHT_STATE
    - $JS.API.STREAM.UPDATE.GATEWRIGHT_HISTORY
    - $JS.API.STREAM.UPDATE.GATEWRIGHT_REPORTS
    - $JS.API.STREAM.UPDATE.GATEWRIGHT_STATE
    - $JS.API.STREAM.UPDATE.KV_gatewright-leases
    - $JS.FC.>
    - $KV.gatewright-leases.console.>
    - $KV.gatewright-leases.endpoints.>
    - $KV.gatewright-leases.fleet.>
    - $KV.gatewright-leases.installer.>
    - $KV.gatewright-leases.schema.>
    - $KV.gatewright-leases.status.>
    - $KV.gatewright-leases.watcher-gateways.>
    - $KV.gatewright-leases.watcher-olm.>
    - $KV.gatewright-leases.watcher-operands.>
    - $KV.gatewright-leases.watcher-platform.>
    - $KV.gatewright-leases.watcher-routes.>
    - gatewright.ask.endpoints.*
    - gatewright.ask.gateways.*
    - gatewright.ask.schema.*
    - gatewright.ask.why.*
    - gatewright.history.*
    - gatewright.purge.*
    - gatewright.purge.endpoints
    - gatewright.purge.gateways
    - gatewright.purge.olm
    - gatewright.purge.operands
    - gatewright.purge.platform
    - gatewright.purge.routes
    - gatewright.report.*._gateways
    - gatewright.report.>
    - gatewright.resync.gateways.*
    - gatewright.resync.olm.*
    - gatewright.resync.operands.*
    - gatewright.resync.platform.*
    - gatewright.resync.routes.*
    - gatewright.schema.*
    - gatewright.state.endpoints.*.holders
    - gatewright.state.gateways.*.>
    - gatewright.state.olm.*.>
    - gatewright.state.operands.*.>
    - gatewright.state.platform.*.>
    - gatewright.state.routes.*.>
  subscribe:
    allow:
    - _INBOX_all.>
    - gatewright.ask.endpoints.*
    - gatewright.ask.gateways.*
    - gatewright.ask.schema.*
    - gatewright.ask.why.*
    - gatewright.purge.*
    - gatewright.resync.gateways.*
    - gatewright.resync.olm.*
    - gatewright.resync.operands.*
    - gatewright.resync.platform.*
    - gatewright.resync.routes.*
    - gatewright.schema.*
    - gatewright.state.platform.*.crd.>
  allow_responses: true
