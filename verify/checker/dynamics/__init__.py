"""What the claims about any smooth map are made of: cycles, bifurcations and circles."""
