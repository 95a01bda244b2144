"""The Orca and DPrep files and commands, on the same search as everything else."""
