"""Leading-order collider simulation on GPUs and CPUs."""
