# The paper's describer: Qwen2.5-VL-3B with the paper's prompt. Its weights take 7.5 GB, too much for an 8 GB Jetson.
# Fetch it with: ragtrack download Qwen/Qwen2.5-VL-3B-Instruct
/**/ragtrack:
  ros__parameters:
    format_version: 1
    offer_period: 0.0
/**/ragtrack_describer:
  ros__parameters:
    format_version: 1
    model: "Qwen/Qwen2.5-VL-3B-Instruct"
    prompt: "paper"
