# vLLM V1 before asynchronous scheduling was the default
base: vllm
version: "0.11.0"
until_version: "0.14"   # recalled: the release that turned it on
source: "the source of vLLM 0.11.0"
overlap: false
