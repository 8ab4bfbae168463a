# One model with and without guards, started at the fault. Each item of `guards` is one condition.
# The conditions share replies until a guard first changes what the model sees.
format: 1
name: guards
selection:
  suite: short
  tasks_per_level: 5
start: fault
models:
  - {name: local/ibm-granite/granite-4.0-350m, tool_format: json, temperature: 0, max_tokens: 200}
guards:
  - none
  - retry
  - recover+monitor+ground
max_steps: 10  # enough for `careful` after any fault of these tasks, and it cuts a small model's loops short
agents: [careful, naive]
