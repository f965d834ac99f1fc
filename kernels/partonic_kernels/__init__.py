"""What runs on one device. Nothing here imports Dask or `partonic`."""
