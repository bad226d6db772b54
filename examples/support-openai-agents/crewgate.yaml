format: 1

expect:
  - clean_handoffs: true
  - limit: {model_calls: 8}  # Under the SDK's 10 turns, so that this check is what ends a loop.

cases:
  - name: order status goes to billing
    inputs: {customer_message: "Is order A1092 still pending cancellation?"}
    expect:
      - delegates: {from: Support Triage Specialist, to: Billing Resolver, carrying: [A1092]}
      - calls: {tool: Look up order status, with: {order_id: A1092}}
      - output: {contains: pending}

  - name: opening hours stay with triage
    inputs: {customer_message: "When is the support desk open?"}
    expect:
      - never: {delegates: Billing Resolver}
      - output: {contains: weekdays}
