# One task of each grounded level, clean and with a transient error. For every mode, remove `modes`.
format: 1
name: grounded
selection:
  suite: grounded
  tasks_per_level: 1
  modes: [P0, P1]
models:
  - {name: local/HuggingFaceTB/SmolLM3-3B, tool_format: json, temperature: 0, max_tokens: 400, local: {quantization: Q4_0, thinking: false}}
max_steps: 12  # more than `careful` needs, and it cuts a small model's loops short
agents: [oracle, careful, naive, idle]
