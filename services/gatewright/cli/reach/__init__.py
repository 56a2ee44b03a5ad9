"""How `check`, `plan`, `suspend`, `resume` and `bundle` reach a cluster: with a kubeconfig, and without NATS."""
