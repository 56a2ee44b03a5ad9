missing:
  steps:
  - created CustomResourceDefinition sidecars.networking.istio.io
  conditions:
  - type: CRDsReady
    status: 'False'
    reason: NotReady
    message: 'not all CRDs are ready

      - sidecars.networking.istio.io: ManagedByCIO (not ready: not created yet)'
  owners:
    sidecars.networking.istio.io: ManagedByCIO
missing from a set that was ready:
  steps:
  - created CustomResourceDefinition sidecars.networking.istio.io
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
just created:
  conditions:
  - type: CRDsReady
    status: 'False'
    reason: NotReady
    message: 'not all CRDs are ready

      - sidecars.networking.istio.io: ManagedByCIO (not ready: the API server has not established it)'
  owners:
    sidecars.networking.istio.io: ManagedByCIO
never established:
  conditions:
  - type: CRDsReady
    status: 'False'
    reason: NotReady
    message: 'not all CRDs are ready

      - sidecars.networking.istio.io: ManagedByCIO (not ready: the API server has not established it)'
  owners:
    sidecars.networking.istio.io: ManagedByCIO
being deleted:
  conditions:
  - type: CRDsReady
    status: 'False'
    reason: NotReady
    message: 'not all CRDs are ready

      - sidecars.networking.istio.io: ManagedByCIO (not ready: it is being deleted)'
  owners:
    sidecars.networking.istio.io: ManagedByCIO
ours and current:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
ours, the same in an older version:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
ours and older:
  steps:
  - updated CustomResourceDefinition sidecars.networking.istio.io to that of Istio v1.30.3
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
ours and newer:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
ours, upgraded by hand:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
ours, with a field cut out:
  steps:
  - updated CustomResourceDefinition sidecars.networking.istio.io to that of Istio v1.30.3
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
ours, and the chart is the sample:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
unversioned and the same:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
unversioned and reworded:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
unversioned, with fewer fields:
  steps:
  - updated CustomResourceDefinition sidecars.networking.istio.io to that of Istio v1.30.3
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
unversioned, with more fields:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
unversioned, with other fields:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  warnings:
  - 'CRDNotUpdated: CustomResourceDefinition sidecars.networking.istio.io lacks b, but is kept: it has c, which Istio
    v1.30.3 does not, so it may be newer. If it is older, apply that version''s CRD by hand.'
  owners:
    sidecars.networking.istio.io: ManagedByCIO
unversioned, but that of the running chart:
  steps:
  - updated CustomResourceDefinition sidecars.networking.istio.io to that of Istio v1.30.3
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
stored in a version that the chart drops:
  conditions:
  - type: CRDsReady
    status: 'False'
    reason: NotReady
    message: 'not all CRDs are ready

      - sidecars.networking.istio.io: ManagedByCIO (not ready: istiod v1.30.3 needs version v1, which it lacks)'
  warnings:
  - 'CRDNotUpdated: CustomResourceDefinition sidecars.networking.istio.io is kept: objects may be stored as v1alpha3,
    which Istio v1.30.3 drops. Migrate them, then remove that from its status.storedVersions.'
  owners:
    sidecars.networking.istio.io: ManagedByCIO
a third party's:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByThirdParty
    message: CRDs managed by another installer
  owners:
    sidecars.networking.istio.io: ManagedByThirdParty
a third party's, lacking v1:
  conditions:
  - type: CRDsReady
    status: 'False'
    reason: NotReady
    message: 'not all CRDs are ready; Gatewright does not write those of others, so have their owner update them

      - sidecars.networking.istio.io: ManagedByThirdParty (not ready: istiod v1.30.3 needs version v1, which it lacks)'
  owners:
    sidecars.networking.istio.io: ManagedByThirdParty
our label with another value:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByThirdParty
    message: CRDs managed by another installer
  owners:
    sidecars.networking.istio.io: ManagedByThirdParty
ours, taken into a Helm release:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByThirdParty
    message: CRDs managed by another installer
  owners:
    sidecars.networking.istio.io: ManagedByThirdParty
one ours and one a third party's:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: MixedOwnership
    message: 'CRDs have mixed ownership

      - sidecars.networking.istio.io: ManagedByThirdParty

      - gateways.networking.istio.io: ManagedByCIO'
  owners:
    sidecars.networking.istio.io: ManagedByThirdParty
    gateways.networking.istio.io: ManagedByCIO
OLM's, with no claim:
  steps:
  - adopted CustomResourceDefinition sidecars.networking.istio.io, which no operator claims
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
OLM's, with a claim without a dot:
  steps:
  - adopted CustomResourceDefinition sidecars.networking.istio.io, which no operator claims
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
OLM's, with dead claims:
  steps:
  - adopted CustomResourceDefinition sidecars.networking.istio.io, which no operator claims
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
abandoned and older:
  steps:
  - adopted CustomResourceDefinition sidecars.networking.istio.io, which no operator claims
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
abandoned and newer:
  steps:
  - adopted CustomResourceDefinition sidecars.networking.istio.io, which no operator claims
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
claimed by an InstallPlan:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByOLM
    message: CRDs managed by OLM
  owners:
    sidecars.networking.istio.io: ManagedByOLM
claimed by a Subscription of another name:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByOLM
    message: CRDs managed by OLM
  owners:
    sidecars.networking.istio.io: ManagedByOLM
one live claim among dead ones:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByOLM
    message: CRDs managed by OLM
  owners:
    sidecars.networking.istio.io: ManagedByOLM
a claim with dots in its name:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByOLM
    message: CRDs managed by OLM
  owners:
    sidecars.networking.istio.io: ManagedByOLM
a claim that was cut to 63 characters:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByOLM
    message: CRDs managed by OLM
  owners:
    sidecars.networking.istio.io: ManagedByOLM
our label and a live claim:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByOLM
    message: CRDs managed by OLM
  owners:
    sidecars.networking.istio.io: ManagedByOLM
adopted, and labelled again by OLM:
  conditions:
  - type: CRDsReady
    status: 'True'
    reason: ManagedByCIO
    message: CRDs installed by Gatewright
  owners:
    sidecars.networking.istio.io: ManagedByCIO
