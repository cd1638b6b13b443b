"""Plans, runs and resumes sweeps. The only package that imports Hydra."""
