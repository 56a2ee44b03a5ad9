begun:
  RollingOut: 0 of 6 clusters run the template. Wave dev waits for dev-1, dev-2.
  waves:
  - 'dev: Updating, 0 of 3, 0 failed; waits for dev-1, dev-2'
  - 'prod: Waiting, 0 of 2, 0 failed; waits for wave dev'
  - 'rest: Waiting, 0 of 1, 0 failed; waits for wave dev'
refused:
  Halted: 'The rollout has stopped in wave dev, past maxFailures. Correct the template, or run `gatewright rollout restart
    --fleet shops` to try again. Cluster dev-1: UpgradeHeld:'
  waves:
  - 'dev: Halted, 0 of 3, 2 failed; waits for the recovery of dev-1, dev-2'
  - 'prod: Waiting, 0 of 2, 0 failed; waits for wave dev'
  - 'rest: Waiting, 0 of 1, 0 failed; waits for wave dev'
going back:
  GoingBack: Wave dev goes back, and waits for dev-1, dev-2.
  waves:
  - 'dev: Updating, 1 of 3, 0 failed; waits for dev-1, dev-2'
  - 'prod: Waiting, 2 of 2, 0 failed; waits for wave dev'
  - 'rest: Waiting, 1 of 1, 0 failed; waits for wave dev'
back:
  Aborted: An admin aborted the rollout. Correct the template, or run `gatewright rollout restart --fleet shops` to try
    again.
  waves:
  - 'dev: Done, 3 of 3, 0 failed'
  - 'prod: Done, 2 of 2, 0 failed'
  - 'rest: Done, 1 of 1, 0 failed'
soaking:
  Soaking: 3 of 6 clusters run the template. Wave dev waits for the end of its soak, at 2027-01-15T08:10:01Z.
  waves:
  - 'dev: Soaking, 3 of 3, 0 failed; waits for the end of its soak, at 2027-01-15T08:10:01Z'
  - 'prod: Waiting, 0 of 2, 0 failed; waits for wave dev'
  - 'rest: Waiting, 0 of 1, 0 failed; waits for wave dev'
soaked:
  AwaitingApproval: 3 of 6 clusters run the template. Wave prod waits for `gatewright rollout approve --fleet shops`.
  waves:
  - 'dev: Done, 3 of 3, 0 failed'
  - 'prod: AwaitingApproval, 0 of 2, 0 failed; waits for `gatewright rollout approve --fleet shops`'
  - 'rest: Waiting, 0 of 1, 0 failed; waits for wave prod'
paused:
  Paused: 3 of 6 clusters run the template. Wave prod waits for `gatewright rollout resume --fleet shops`.
  waves:
  - 'dev: Done, 3 of 3, 0 failed'
  - 'prod: Paused, 0 of 2, 0 failed; waits for `gatewright rollout resume --fleet shops`'
  - 'rest: Waiting, 0 of 1, 0 failed; waits for wave prod'
done:
  UpToDate: 6 of 6 clusters run the template.
  waves:
  - 'dev: Done, 3 of 3, 0 failed'
  - 'prod: Done, 2 of 2, 0 failed'
  - 'rest: Done, 1 of 1, 0 failed'
