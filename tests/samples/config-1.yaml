format: 1
name: sample
selection:
  suite: short
  seed: 3
  tasks_per_level: 2
  levels: [C1, C3]
  modes: [P0, P2]
models:
  - name: openai/my-model
    api_base: http://localhost:8000/v1
    temperature: 0.7
    max_tokens: 2000
    options:
      top_p: 0.9
    price: [0.15, 0.6]
  - anthropic/claude-sonnet-4-6
agents: [careful, naive]
prompts: [standard, failure-aware]
guards:
  - none
  - recover+monitor
error_help: [none, next_step]
repeats: 2
max_cost: 12.5
concurrency: 16
share: true
