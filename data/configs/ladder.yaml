# A scale ladder of local models, started at the fault. All call tools through constrained JSON, so that size is not
# confused with format.
format: 1
name: ladder
selection:
  suite: short
  tasks_per_level: 10
start: fault
models:
  - {name: local/HuggingFaceTB/SmolLM2-135M-Instruct, tool_format: json, temperature: 0, max_tokens: 200}
  - {name: local/ibm-granite/granite-4.0-350m, tool_format: json, temperature: 0, max_tokens: 200}
  - {name: local/HuggingFaceTB/SmolLM2-360M-Instruct, tool_format: json, temperature: 0, max_tokens: 200}
  - {name: local/HuggingFaceTB/SmolLM2-1.7B-Instruct, tool_format: json, temperature: 0, max_tokens: 200}
  - {name: local/HuggingFaceTB/SmolLM3-3B, tool_format: json, temperature: 0, max_tokens: 200, local: {quantization: Q4_0, thinking: false}}
max_steps: 10  # enough for `careful` after any fault of these tasks, and it cuts a small model's loops short
agents: [careful, replan, retry, naive]
keep_going: true  # the smallest models break alike in most episodes, which is a result here
