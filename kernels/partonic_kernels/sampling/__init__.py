"""From random numbers to weighted points and events, on one device.

`physics.Physics` describes a job, `setup.prepare` checks it on the host, `sampler.Sampler` runs its chunks,
and `state`, `tally` and `events` hold what passes between the driver and the workers.
"""
