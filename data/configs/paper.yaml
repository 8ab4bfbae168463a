# The paper's protocol: 2,000 scenarios under both prompts, for each model in MODELS.
#   make sweep CONFIG=paper MODELS="anthropic/claude-sonnet-4-6"
format: 1
name: paper
selection:
  suite: paper
models: []
prompts: [standard, failure-aware]
agents: [oracle, careful, naive]
