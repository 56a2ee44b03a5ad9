a new class:
  steps:
  - created Subscription servicemeshoperator3
  - created Istio openshift-gateway
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: Subscribing
    message: Asking OLM for servicemeshoperator3.v3.4.1 with Subscription openshift-operators/servicemeshoperator3.
no OLM:
  steps:
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: OLMMissing
    message: This cluster has no Operator Lifecycle Manager. Install it, or use Helm mode.
  warnings:
  - 'OLMMissing: This cluster has no Operator Lifecycle Manager. Install it, or use Helm mode.'
no namespace for the Subscription:
  steps:
  - created Istio openshift-gateway
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: SubscriptionNamespaceMissing
    message: Namespace operators does not exist. Set GATEWRIGHT_SUBSCRIPTION_NAMESPACE to the namespace that has OLM's
      global OperatorGroup, and GATEWRIGHT_CATALOG_NAMESPACE to that of its catalogs. Outside OpenShift they are usually
      `operators` and `olm`.
  warnings:
  - 'SubscriptionNamespaceMissing: Namespace operators does not exist. Set GATEWRIGHT_SUBSCRIPTION_NAMESPACE to the namespace
    that has OLM''s global OperatorGroup, and GATEWRIGHT_CATALOG_NAMESPACE to that of its catalogs. Outside OpenShift
    they are usually `operators` and `olm`.'
a Subscription for another package:
  steps:
  - created Subscription servicemeshoperator3
  - created Istio openshift-gateway
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: Subscribing
    message: 'Asking OLM for servicemeshoperator3.v3.4.1 with Subscription openshift-operators/servicemeshoperator3.

      OLM no longer approves the updates of Subscription openshift-operators/a, because ours in the same namespace is
      manual. Approve those InstallPlans by hand, or move that operator to a namespace of its own.'
  warnings:
  - 'AutomaticUpdatesHeld: OLM no longer approves the updates of Subscription openshift-operators/a, because ours in the
    same namespace is manual. Approve those InstallPlans by hand, or move that operator to a namespace of its own.'
another package at our name:
  steps:
  - created Istio openshift-gateway
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: SubscriptionNameTaken
    message: Subscription openshift-operators/servicemeshoperator3 has the name that ours needs, but installs b. Delete
      it, or set GATEWRIGHT_SUBSCRIPTION to another name.
  warnings:
  - 'SubscriptionNameTaken: Subscription openshift-operators/servicemeshoperator3 has the name that ours needs, but installs
    b. Delete it, or set GATEWRIGHT_SUBSCRIPTION to another name.'
foreign, at our name:
  steps:
  - created Istio openshift-gateway
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: ForeignSubscription
    message: 'Subscription openshift-operators/servicemeshoperator3 is not ours and has not installed servicemeshoperator3
      yet. Its owner approves its plans, and we add no other.

      Waiting for the operator to act on Istio openshift-gateway, for istiod v1.30-latest.'
  warnings:
  - 'ForeignSubscription: Subscription openshift-operators/servicemeshoperator3 is not ours and has not installed servicemeshoperator3
    yet. Its owner approves its plans, and we add no other.'
foreign, elsewhere, among others:
  steps:
  - created Istio openshift-gateway
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: ForeignSubscription
    message: 'Subscription team/mesh is not ours and has servicemeshoperator3.v3.4.1, as wanted. Its owner approves its
      plans, and we add no other.

      Waiting for the operator to act on Istio openshift-gateway, for istiod v1.30-latest.'
  warnings:
  - 'ForeignSubscription: Subscription team/mesh is not ours and has servicemeshoperator3.v3.4.1, as wanted. Its owner
    approves its plans, and we add no other.'
foreign, beside ours:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: ForeignSubscription
    message: 'Subscription team/mesh is not ours and has not installed servicemeshoperator3 yet. Its owner approves its
      plans, and we add no other.

      Waiting for the operator to act on Istio openshift-gateway, for istiod v1.30-latest.'
  warnings:
  - 'ForeignSubscription: Subscription team/mesh is not ours and has not installed servicemeshoperator3 yet. Its owner
    approves its plans, and we add no other.'
foreign and newer:
  steps:
  - created Istio openshift-gateway
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: ForeignSubscription
    message: 'Subscription openshift-operators/servicemeshoperator3 is not ours and has servicemeshoperator3.v3.10.0,
      newer than servicemeshoperator3.v3.4.1. Its owner approves its plans, and we add no other.

      Waiting for the operator to act on Istio openshift-gateway, for istiod v1.30-latest.'
  warnings:
  - 'ForeignSubscription: Subscription openshift-operators/servicemeshoperator3 is not ours and has servicemeshoperator3.v3.10.0,
    newer than servicemeshoperator3.v3.4.1. Its owner approves its plans, and we add no other.'
foreign and not comparable:
  steps:
  - created Istio openshift-gateway
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: ForeignSubscription
    message: 'Subscription openshift-operators/servicemeshoperator3 is not ours and has nightly, which cannot be compared
      with servicemeshoperator3.v3.4.1. Its owner approves its plans, and we add no other.

      Waiting for the operator to act on Istio openshift-gateway, for istiod v1.30-latest.'
  warnings:
  - 'ForeignSubscription: Subscription openshift-operators/servicemeshoperator3 is not ours and has nightly, which cannot
    be compared with servicemeshoperator3.v3.4.1. Its owner approves its plans, and we add no other.'
foreign and older:
  steps:
  - created Istio openshift-gateway
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: SubscriptionConflict
    message: Subscription openshift-operators/servicemeshoperator3 is not ours and has servicemeshoperator3.v3.2.0, older
      than the servicemeshoperator3.v3.4.1 that is needed. Upgrade it. Or delete it, and Gatewright takes the operator
      over.
  warnings:
  - 'SubscriptionConflict: Subscription openshift-operators/servicemeshoperator3 is not ours and has servicemeshoperator3.v3.2.0,
    older than the servicemeshoperator3.v3.4.1 that is needed. Upgrade it. Or delete it, and Gatewright takes the operator
    over.'
foreign and as old as the override:
  steps:
  - created Istio openshift-gateway
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: ForeignSubscription
    message: 'Subscription openshift-operators/servicemeshoperator3 is not ours and has servicemeshoperator3.v3.2.0, as
      wanted. Its owner approves its plans, and we add no other.

      Waiting for the operator to act on Istio openshift-gateway, for istiod v1.30-latest.'
  warnings:
  - 'ForeignSubscription: Subscription openshift-operators/servicemeshoperator3 is not ours and has servicemeshoperator3.v3.2.0,
    as wanted. Its owner approves its plans, and we add no other.'
foreign, and istiod ready:
  conditions:
  - type: ControllerReady
    status: 'True'
    reason: Ready
    message: 'istiod v1.30-latest is available

      Subscription openshift-operators/servicemeshoperator3 is not ours and has servicemeshoperator3.v3.4.1, as wanted.
      Its owner approves its plans, and we add no other.'
  warnings:
  - 'ForeignSubscription: Subscription openshift-operators/servicemeshoperator3 is not ours and has servicemeshoperator3.v3.4.1,
    as wanted. Its owner approves its plans, and we add no other.'
taken over by an admin:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: ForeignSubscription
    message: 'Subscription openshift-operators/servicemeshoperator3 is not ours and has not installed servicemeshoperator3
      yet. Its owner approves its plans, and we add no other.

      Waiting for the operator to act on Istio openshift-gateway, for istiod v1.30-latest.'
  warnings:
  - 'ForeignSubscription: Subscription openshift-operators/servicemeshoperator3 is not ours and has not installed servicemeshoperator3
    yet. Its owner approves its plans, and we add no other.'
two rival operators:
  steps:
  - created Istio openshift-gateway
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: SubscriptionConflict
    message: 'Subscription openshift-operators/a installs sailoperator, which cannot share a cluster with servicemeshoperator3.
      Uninstall that operator, or use Helm mode.

      Subscription openshift-operators/b installs servicemeshoperator, which cannot share a cluster with servicemeshoperator3.
      Uninstall that operator, or use Helm mode.'
  warnings:
  - 'SubscriptionConflict: Subscription openshift-operators/a installs sailoperator, which cannot share a cluster with
    servicemeshoperator3. Uninstall that operator, or use Helm mode.'
  - 'SubscriptionConflict: Subscription openshift-operators/b installs servicemeshoperator, which cannot share a cluster
    with servicemeshoperator3. Uninstall that operator, or use Helm mode.'
ours is current:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: WaitingForInstallPlan
    message: Waiting for OLM to offer Subscription openshift-operators/servicemeshoperator3 an InstallPlan toward servicemeshoperator3.v3.4.1.
ours has an old version:
  steps:
  - updated the startingCSV of Subscription servicemeshoperator3
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: Subscribing
    message: Asking OLM for servicemeshoperator3.v3.4.1 with Subscription openshift-operators/servicemeshoperator3.
ours has an added field:
  steps:
  - updated the nodeSelector of Subscription servicemeshoperator3
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: Subscribing
    message: Asking OLM for servicemeshoperator3.v3.4.1 with Subscription openshift-operators/servicemeshoperator3.
ours has other metadata:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: WaitingForInstallPlan
    message: Waiting for OLM to offer Subscription openshift-operators/servicemeshoperator3 an InstallPlan toward servicemeshoperator3.v3.4.1.
a ready plan:
  steps:
  - approved InstallPlan openshift-operators/a for servicemeshoperator3.v3.4.1
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: InstallPlanRunning
    message: Approving InstallPlan openshift-operators/a for servicemeshoperator3.v3.4.1.
a plan in another phase:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: WaitingForInstallPlan
    message: Waiting for OLM to offer Subscription openshift-operators/servicemeshoperator3 an InstallPlan toward servicemeshoperator3.v3.4.1.
a plan of another owner:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: WaitingForInstallPlan
    message: Waiting for OLM to offer Subscription openshift-operators/servicemeshoperator3 an InstallPlan toward servicemeshoperator3.v3.4.1.
a plan that is approved:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: InstallPlanRunning
    message: OLM is running InstallPlan openshift-operators/a for servicemeshoperator3.v3.4.1.
a plan past the wanted version:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: UnwantedInstallPlan
    message: InstallPlan openshift-operators/a offers servicemeshoperator3.v3.10.0, which is past the wanted servicemeshoperator3.v3.4.1,
      so it is not approved. Ask for that version, or for a channel that has the wanted one.
  warnings:
  - 'UnwantedInstallPlan: InstallPlan openshift-operators/a offers servicemeshoperator3.v3.10.0, which is past the wanted
    servicemeshoperator3.v3.4.1, so it is not approved. Ask for that version, or for a channel that has the wanted one.'
a plan with no version:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: UnwantedInstallPlan
    message: InstallPlan openshift-operators/a offers servicemeshoperator3.nightly, which cannot be compared with the
      wanted servicemeshoperator3.v3.4.1, so it is not approved. Ask for that version, or for a channel that has the wanted
      one.
  warnings:
  - 'UnwantedInstallPlan: InstallPlan openshift-operators/a offers servicemeshoperator3.nightly, which cannot be compared
    with the wanted servicemeshoperator3.v3.4.1, so it is not approved. Ask for that version, or for a channel that has
    the wanted one.'
a plan for others only:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: WaitingForInstallPlan
    message: Waiting for OLM to offer Subscription openshift-operators/servicemeshoperator3 an InstallPlan toward servicemeshoperator3.v3.4.1.
two candidates:
  steps:
  - approved InstallPlan openshift-operators/a for servicemeshoperator3.v3.4.1
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: InstallPlanRunning
    message: Approving InstallPlan openshift-operators/a for servicemeshoperator3.v3.4.1.
two candidates of one second:
  steps:
  - approved InstallPlan openshift-operators/a for servicemeshoperator3.v3.4.1
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: InstallPlanRunning
    message: Approving InstallPlan openshift-operators/a for servicemeshoperator3.v3.4.1.
two candidates, the newer approved:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: InstallPlanRunning
    message: OLM is running InstallPlan openshift-operators/b for servicemeshoperator3.v3.4.1.
two plans, one waiting:
  steps:
  - approved InstallPlan openshift-operators/a for servicemeshoperator3.v3.4.1
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: InstallPlanRunning
    message: Approving InstallPlan openshift-operators/a for servicemeshoperator3.v3.4.1.
a step on the way:
  steps:
  - approved InstallPlan openshift-operators/a for servicemeshoperator3.v3.3.0, on the way to servicemeshoperator3.v3.4.1
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: InstallPlanRunning
    message: Approving InstallPlan openshift-operators/a for servicemeshoperator3.v3.3.0, on the way to servicemeshoperator3.v3.4.1.
a step back:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: WaitingForInstallPlan
    message: Waiting for OLM to offer Subscription openshift-operators/servicemeshoperator3 an InstallPlan from servicemeshoperator3.v3.3.0
      toward servicemeshoperator3.v3.4.1.
the override's version:
  steps:
  - approved InstallPlan openshift-operators/a for servicemeshoperator3.v3.2.0
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: InstallPlanRunning
    message: Approving InstallPlan openshift-operators/a for servicemeshoperator3.v3.2.0.
a shared plan:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: SharedInstallPlan
    message: InstallPlan openshift-operators/a would also install kiali.v2.0.0, so it is not approved. Approve it yourself,
      or set GATEWRIGHT_APPROVE_SHARED_PLANS=true.
  warnings:
  - 'SharedInstallPlan: InstallPlan openshift-operators/a would also install kiali.v2.0.0, so it is not approved. Approve
    it yourself, or set GATEWRIGHT_APPROVE_SHARED_PLANS=true.'
a shared plan, allowed:
  steps:
  - approved InstallPlan openshift-operators/a for servicemeshoperator3.v3.4.1, kiali.v2.0.0
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: InstallPlanRunning
    message: Approving InstallPlan openshift-operators/a for servicemeshoperator3.v3.4.1, kiali.v2.0.0.
a failed plan:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: InstallPlanFailed
    message: 'InstallPlan openshift-operators/a failed: a CRD is invalid. Once the cause is gone, have OLM run it again
      with `kubectl -n openshift-operators patch installplan a --subresource=status --type=merge -p ''{"status":{"phase":"Installing","startTime":null}}''`.'
  warnings:
  - 'InstallPlanFailed: InstallPlan openshift-operators/a failed: a CRD is invalid. Once the cause is gone, have OLM run
    it again with `kubectl -n openshift-operators patch installplan a --subresource=status --type=merge -p ''{"status":{"phase":"Installing","startTime":null}}''`.'
a failed plan and a new one:
  steps:
  - approved InstallPlan openshift-operators/b for servicemeshoperator3.v3.4.1
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: InstallPlanRunning
    message: Approving InstallPlan openshift-operators/b for servicemeshoperator3.v3.4.1.
OLM says ResolutionFailed:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: ResolutionFailed
    message: 'OLM reports on Subscription openshift-operators/servicemeshoperator3: Why: the details. Ask for a catalog,
      a channel and a version that go together.'
  warnings:
  - 'ResolutionFailed: OLM reports on Subscription openshift-operators/servicemeshoperator3: Why: the details. Ask for
    a catalog, a channel and a version that go together.'
OLM says BundleUnpackFailed:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: BundleUnpackFailed
    message: 'OLM reports on Subscription openshift-operators/servicemeshoperator3: Why: the details. Once the cause is
      gone, delete the failed Job in namespace openshift-marketplace. Then run `kubectl -n openshift-operators annotate
      --overwrite subscriptions.operators.coreos.com servicemeshoperator3 gatewright.dev/retry=$(date +%s)`.'
  warnings:
  - 'BundleUnpackFailed: OLM reports on Subscription openshift-operators/servicemeshoperator3: Why: the details. Once
    the cause is gone, delete the failed Job in namespace openshift-marketplace. Then run `kubectl -n openshift-operators
    annotate --overwrite subscriptions.operators.coreos.com servicemeshoperator3 gatewright.dev/retry=$(date +%s)`.'
our catalog is unhealthy:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: CatalogSourcesUnhealthy
    message: 'OLM reports on Subscription openshift-operators/servicemeshoperator3: Why: the details. Mend CatalogSource
      openshift-marketplace/redhat-operators; its status has the cause.'
  warnings:
  - 'CatalogSourcesUnhealthy: OLM reports on Subscription openshift-operators/servicemeshoperator3: Why: the details.
    Mend CatalogSource openshift-marketplace/redhat-operators; its status has the cause.'
another catalog is unhealthy:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: WaitingForInstallPlan
    message: 'Waiting for OLM to offer Subscription openshift-operators/servicemeshoperator3 an InstallPlan toward servicemeshoperator3.v3.4.1.

      OLM reports CatalogSource openshift-marketplace/other as unhealthy.'
  warnings:
  - 'CatalogSourcesUnhealthy: OLM reports CatalogSource openshift-marketplace/other as unhealthy.'
a catalog is down:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: CatalogSourcesUnhealthy
    message: 'OLM reports on Subscription openshift-operators/servicemeshoperator3: error using catalogsource openshift-marketplace/other:
      failed to list bundles: connection refused. OLM installs nothing while any catalog is down. Mend that CatalogSource,
      or delete it. Then run `kubectl -n openshift-operators annotate --overwrite subscriptions.operators.coreos.com servicemeshoperator3
      gatewright.dev/retry=$(date +%s)`.'
  warnings:
  - 'CatalogSourcesUnhealthy: OLM reports on Subscription openshift-operators/servicemeshoperator3: error using catalogsource
    openshift-marketplace/other: failed to list bundles: connection refused. OLM installs nothing while any catalog is
    down. Mend that CatalogSource, or delete it. Then run `kubectl -n openshift-operators annotate --overwrite subscriptions.operators.coreos.com
    servicemeshoperator3 gatewright.dev/retry=$(date +%s)`.'
OLM retries a plan:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: InstallPlanRunning
    message: 'OLM is running InstallPlan openshift-operators/a: retrying execution due to error: forbidden.'
a failed plan was deleted:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: OperatorFailed
    message: The installation of servicemeshoperator3.v3.4.1 was cut short, and OLM will neither finish nor undo it. Run
      `kubectl -n openshift-operators delete csv servicemeshoperator3.v3.2.0 servicemeshoperator3.v3.4.1`, and the operator
      is installed again. istiod keeps running.
  warnings:
  - 'OperatorFailed: The installation of servicemeshoperator3.v3.4.1 was cut short, and OLM will neither finish nor undo
    it. Run `kubectl -n openshift-operators delete csv servicemeshoperator3.v3.2.0 servicemeshoperator3.v3.4.1`, and the
    operator is installed again. istiod keeps running.'
the replacing CSV was deleted:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: OperatorFailed
    message: The installation of servicemeshoperator3.v3.4.1 was cut short, and OLM will neither finish nor undo it. Run
      `kubectl -n openshift-operators delete csv servicemeshoperator3.v3.2.0`, and the operator is installed again. istiod
      keeps running.
  warnings:
  - 'OperatorFailed: The installation of servicemeshoperator3.v3.4.1 was cut short, and OLM will neither finish nor undo
    it. Run `kubectl -n openshift-operators delete csv servicemeshoperator3.v3.2.0`, and the operator is installed again.
    istiod keeps running.'
OLM is unpacking:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: WaitingForInstallPlan
    message: Waiting for OLM to offer Subscription openshift-operators/servicemeshoperator3 an InstallPlan toward servicemeshoperator3.v3.4.1.
      OLM is unpacking the bundle.
a leftover CSV:
  steps:
  - told OLM that Subscription openshift-operators/servicemeshoperator3 has installed servicemeshoperator3.v3.4.1, which
    was there before
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: Subscribing
    message: Taking up servicemeshoperator3.v3.4.1, which has no Subscription.
an operator in another namespace:
  steps:
  - created Istio openshift-gateway
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: ForeignSubscription
    message: 'ClusterServiceVersion team/servicemeshoperator3.v3.2.0 runs with no Subscription, so we add no second operator.
      Delete it to have Gatewright install its own.

      Waiting for the operator to act on Istio openshift-gateway, for istiod v1.30-latest.'
  warnings:
  - 'ForeignSubscription: ClusterServiceVersion team/servicemeshoperator3.v3.2.0 runs with no Subscription, so we add
    no second operator. Delete it to have Gatewright install its own.'
the CSV was deleted:
  steps:
  - ClusterServiceVersion servicemeshoperator3.v3.4.1 was deleted; asked OLM for it again
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: Subscribing
    message: ClusterServiceVersion servicemeshoperator3.v3.4.1 was deleted, and OLM is asked to install the operator again.
the CSV was deleted, and a plan waits:
  steps:
  - 'deleted InstallPlan a: ClusterServiceVersion servicemeshoperator3.v3.4.1 was deleted'
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: Subscribing
    message: ClusterServiceVersion servicemeshoperator3.v3.4.1 was deleted, and OLM is asked to install the operator again.
a newer CSV was deleted:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: OperatorDeleted
    message: ClusterServiceVersion servicemeshoperator3.v3.10.0 was deleted, and servicemeshoperator3.v3.4.1 in its place
      would be older. Ask for servicemeshoperator3.v3.10.0.
  warnings:
  - 'OperatorDeleted: ClusterServiceVersion servicemeshoperator3.v3.10.0 was deleted, and servicemeshoperator3.v3.4.1
    in its place would be older. Ask for servicemeshoperator3.v3.10.0.'
one CSV replaces another:
  conditions:
  - type: ControllerReady
    status: 'True'
    reason: Ready
    message: 'istiod v1.30-latest is available

      ClusterServiceVersion servicemeshoperator3.v3.4.1 is in phase Installing: Why: the details.'
a failure outlasts the replacement:
  steps:
  - asked OLM to resolve Subscription openshift-operators/servicemeshoperator3 again
  conditions:
  - type: ControllerReady
    status: 'True'
    reason: Ready
    message: 'istiod v1.30-latest is available

      servicemeshoperator3.v3.2.0 runs, and OLM is asked to resolve again.'
a plan from before a change:
  steps:
  - noted which InstallPlans may be older than the spec of Subscription openshift-operators/servicemeshoperator3
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: WaitingForInstallPlan
    message: Subscription openshift-operators/servicemeshoperator3 has changed, so OLM is asked for a new InstallPlan.
the awaited plan was deleted:
  steps:
  - told OLM that Subscription openshift-operators/servicemeshoperator3 no longer waits for InstallPlan a
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: WaitingForInstallPlan
    message: InstallPlan a is gone, so OLM is asked for another.
no OperatorGroup:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: OperatorGroupMissing
    message: Namespace openshift-operators has no OperatorGroup, so OLM installs nothing there. Create one with an empty
      spec. Or set GATEWRIGHT_SUBSCRIPTION_NAMESPACE to the namespace that has OLM's global one, and then delete Subscription
      openshift-operators/servicemeshoperator3, which would count as another's.
  warnings:
  - 'OperatorGroupMissing: Namespace openshift-operators has no OperatorGroup, so OLM installs nothing there. Create one
    with an empty spec. Or set GATEWRIGHT_SUBSCRIPTION_NAMESPACE to the namespace that has OLM''s global one, and then
    delete Subscription openshift-operators/servicemeshoperator3, which would count as another''s.'
two OperatorGroups:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: TooManyOperatorGroups
    message: OLM installs nothing in a namespace with several OperatorGroups. Keep one of openshift-operators/global-operators,
      openshift-operators/more.
  warnings:
  - 'TooManyOperatorGroups: OLM installs nothing in a namespace with several OperatorGroups. Keep one of openshift-operators/global-operators,
    openshift-operators/more.'
no catalog:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: CatalogMissing
    message: CatalogSource openshift-marketplace/redhat-operators does not exist. Create it, or name another with GATEWRIGHT_CATALOG_NAMESPACE
      and GATEWRIGHT_OPERATOR_CATALOG. This cluster has openshift-marketplace/other.
  warnings:
  - 'CatalogMissing: CatalogSource openshift-marketplace/redhat-operators does not exist. Create it, or name another with
    GATEWRIGHT_CATALOG_NAMESPACE and GATEWRIGHT_OPERATOR_CATALOG. This cluster has openshift-marketplace/other.'
OperatorGroups cannot be read:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: WaitingForInstallPlan
    message: Waiting for OLM to offer Subscription openshift-operators/servicemeshoperator3 an InstallPlan toward servicemeshoperator3.v3.4.1.
the operator's pod went down:
  conditions:
  - type: ControllerReady
    status: 'True'
    reason: Ready
    message: 'istiod v1.30-latest is available

      OLM tries again.

      ClusterServiceVersion servicemeshoperator3.v3.4.1 is in phase Failed: ComponentUnhealthy: not available. See `kubectl
      -n openshift-operators describe csv servicemeshoperator3.v3.4.1` and the operator''s pods.'
  warnings:
  - 'OperatorFailed: ClusterServiceVersion servicemeshoperator3.v3.4.1 is in phase Failed: ComponentUnhealthy: not available.
    See `kubectl -n openshift-operators describe csv servicemeshoperator3.v3.4.1` and the operator''s pods.'
Helm's istiod serves meanwhile:
  conditions:
  - type: ControllerReady
    status: 'True'
    reason: Ready
    message: 'istiod v1.30-latest is available

      Waiting for OLM to offer Subscription openshift-operators/servicemeshoperator3 an InstallPlan toward servicemeshoperator3.v3.4.1.

      Waiting for the operator to install the CRD istios.sailoperator.io.'
the operator has not looked at Helm's istiod yet:
  conditions:
  - type: ControllerReady
    status: 'True'
    reason: Ready
    message: 'istiod v1.30-latest is available

      Waiting for the operator to act on Istio openshift-gateway, for istiod v1.30-latest.'
the CSV is installing:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: OperatorInstalling
    message: 'ClusterServiceVersion servicemeshoperator3.v3.4.1 is in phase Installing: Why: the details.'
the CSV has failed:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: OperatorFailed
    message: 'ClusterServiceVersion servicemeshoperator3.v3.4.1 is in phase Failed: Why: the details. See `kubectl -n
      openshift-operators describe csv servicemeshoperator3.v3.4.1` and the operator''s pods.'
  warnings:
  - 'OperatorFailed: ClusterServiceVersion servicemeshoperator3.v3.4.1 is in phase Failed: Why: the details. See `kubectl
    -n openshift-operators describe csv servicemeshoperator3.v3.4.1` and the operator''s pods.'
no Istio CRD:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: WaitingForIstioCRD
    message: Waiting for the operator to install the CRD istios.sailoperator.io.
Istio has no status:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: IstioNotReady
    message: Waiting for the operator to act on Istio openshift-gateway, for istiod v1.30-latest.
Istio is not ready:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: IstioNotReady
    message: 'Istio openshift-gateway is not ready: NotReady: no pod. See `kubectl -n openshift-ingress describe deployment
      istiod-openshift-gateway` and its pods.'
Istio cannot be applied:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: IstioFailed
    message: 'The operator cannot apply Istio openshift-gateway: NotReconciled: bad. See its log.'
  warnings:
  - 'IstioFailed: The operator cannot apply Istio openshift-gateway: NotReconciled: bad. See its log.'
Istio's status is old:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: IstioNotReady
    message: Waiting for the operator to act on Istio openshift-gateway, for istiod v1.30-latest.
the revision is behind:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: IstioNotReady
    message: Waiting for the operator to act on Istio openshift-gateway, for istiod v1.30-latest.
Istio is ready but istiod is not:
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: IstiodUnavailable
    message: Waiting for a pod of istiod v1.30-latest to become available. See `kubectl -n openshift-ingress describe
      deployment istiod-openshift-gateway` and its pods.
ready:
  conditions:
  - type: ControllerReady
    status: 'True'
    reason: Ready
    message: istiod v1.30.3 is available
ready, with a later version on offer:
  conditions:
  - type: ControllerReady
    status: 'True'
    reason: Ready
    message: istiod v1.30-latest is available
ready, with a sick catalog:
  conditions:
  - type: ControllerReady
    status: 'True'
    reason: Ready
    message: 'istiod v1.30-latest is available

      OLM reports on Subscription openshift-operators/servicemeshoperator3: Why: the details. Mend CatalogSource openshift-marketplace/redhat-operators;
      its status has the cause.'
  warnings:
  - 'CatalogSourcesUnhealthy: OLM reports on Subscription openshift-operators/servicemeshoperator3: Why: the details.
    Mend CatalogSource openshift-marketplace/redhat-operators; its status has the cause.'
ready, while the operator is upgraded:
  steps:
  - approved InstallPlan openshift-operators/a for servicemeshoperator3.v3.4.1
  conditions:
  - type: ControllerReady
    status: 'True'
    reason: Ready
    message: 'istiod v1.30-latest is available

      Approving InstallPlan openshift-operators/a for servicemeshoperator3.v3.4.1.'
ready, with a newer operator:
  conditions:
  - type: ControllerReady
    status: 'True'
    reason: Ready
    message: 'istiod v1.30-latest is available

      servicemeshoperator3.v3.10.0 is installed, which is newer than the wanted servicemeshoperator3.v3.4.1. OLM does
      not downgrade.'
  warnings:
  - 'OperatorNewer: servicemeshoperator3.v3.10.0 is installed, which is newer than the wanted servicemeshoperator3.v3.4.1.
    OLM does not downgrade.'
an empty ossm-catalog:
  steps:
  - created Istio openshift-gateway
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: EmptyOverride
    message: The annotation unsupported.do-not-use.openshift.io/ossm-catalog of GatewayClass openshift-default is empty.
      Give it a value, or remove it.
  warnings:
  - 'EmptyOverride: The annotation unsupported.do-not-use.openshift.io/ossm-catalog of GatewayClass openshift-default
    is empty. Give it a value, or remove it.'
an empty ossm-version:
  steps:
  - created Istio openshift-gateway
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: EmptyOverride
    message: The annotation unsupported.do-not-use.openshift.io/ossm-version of GatewayClass openshift-default is empty.
      Give it a value, or remove it.
  warnings:
  - 'EmptyOverride: The annotation unsupported.do-not-use.openshift.io/ossm-version of GatewayClass openshift-default
    is empty. Give it a value, or remove it.'
an empty istio-version:
  steps:
  - created Subscription servicemeshoperator3
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: EmptyOverride
    message: The annotation unsupported.do-not-use.openshift.io/istio-version of GatewayClass openshift-default is empty.
      Give it a value, or remove it.
  warnings:
  - 'EmptyOverride: The annotation unsupported.do-not-use.openshift.io/istio-version of GatewayClass openshift-default
    is empty. Give it a value, or remove it.'
an empty ossm-channel:
  steps:
  - created Subscription servicemeshoperator3
  - created Istio openshift-gateway
  - created NetworkPolicy istiod-allow
  conditions:
  - type: ControllerReady
    status: 'False'
    reason: Subscribing
    message: 'Asking OLM for servicemeshoperator3.v3.4.1 with Subscription openshift-operators/servicemeshoperator3.

      The annotation unsupported.do-not-use.openshift.io/ossm-channel of GatewayClass openshift-default is empty, so OLM
      chooses.'
  warnings:
  - 'EmptyOverride: The annotation unsupported.do-not-use.openshift.io/ossm-channel of GatewayClass openshift-default
    is empty, so OLM chooses.'
