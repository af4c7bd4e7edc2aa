"""The checks of each claim's hypotheses, in ball arithmetic. Nothing else can prove a claim."""
