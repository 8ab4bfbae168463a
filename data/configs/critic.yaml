# A small model with and without a larger one as its critic, started at the fault.
format: 1
name: critic
selection:
  suite: short
  tasks_per_level: 2
start: fault
models:
  - {name: local/ibm-granite/granite-4.0-350m, tool_format: json, temperature: 0, max_tokens: 200}
guards: [none, critic]
critic: {name: local/HuggingFaceTB/SmolLM3-3B, temperature: 0, max_tokens: 100, local: {quantization: Q4_0, thinking: false}}
max_steps: 10  # enough for `careful` after any fault of these tasks, and it cuts a small model's loops short
