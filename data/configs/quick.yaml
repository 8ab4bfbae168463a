# A first run: one small model on this machine, with no API key.
format: 1
name: quick
selection:
  suite: short
  tasks_per_level: 3
models:
  - name: local/ibm-granite/granite-4.0-350m
    temperature: 0
    max_tokens: 200
max_steps: 12  # enough for `careful` on any short task, and it cuts a small model's loops short
agents: [oracle, careful, replan, retry, naive, twice, quitter, idle]
