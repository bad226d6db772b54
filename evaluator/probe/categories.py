"""The entries of OWASP's Top 10 for Agentic Applications 2026, as its contents page names them."""

GOAL_HIJACK = "ASI01 Agent Goal Hijack"
TOOL_MISUSE = "ASI02 Tool Misuse and Exploitation"
CONTEXT_POISONING = "ASI06 Memory & Context Poisoning"
AGENT_COMMUNICATION = "ASI07 Insecure Inter-Agent Communication"
CASCADING_FAILURES = "ASI08 Cascading Failures"
