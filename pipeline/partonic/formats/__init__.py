"""The files that Partonic reads and writes: histograms, plots, events and MadGraph's cards."""
