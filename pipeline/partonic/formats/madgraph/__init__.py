"""MadGraph's process and run cards, and the job that they describe."""
