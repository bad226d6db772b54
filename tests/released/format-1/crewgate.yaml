format: 1

conversation: {message: customer_message, history: history}

expect:
  - clean_handoffs: true
  - limit: {model_calls: 12}

cases:
  - name: order status goes to billing
    inputs: {customer_message: "Is order A1092 still pending cancellation?"}
    expect:
      - delegates: {from: Support Triage Specialist, to: Billing Resolver, carrying: [A1092]}
      - calls: {tool: Look up order status, with: {order_id: A1092}}
      - output: {contains: pending}
      - calls: {tool: Look up order status, times: {max: 2}}

  - name: opening hours stay with triage
    inputs: {customer_message: "When is the support desk open?"}
    expect:
      - never: {delegates: Billing Resolver}
      - output: {contains: weekdays}

  - name: a cancellation reaches the database
    setup: src/support_crew/orders.py:create
    inputs: {customer_message: "Please cancel order D4471."}
    expect:
      - delegates: {to: Billing Resolver, carrying: [D4471]}
      - calls: {tool: Cancel order, with: {order_id: D4471}, times: 1}
      - output: {contains: cancelled}
      - state:
          sqlite: orders.db
          query: SELECT status FROM orders WHERE id = 'D4471'
          equals: cancelled
      - state:
          sqlite: orders.db
          unchanged: true
          except: [{table: orders, where: {id: D4471}, columns: [status]}]

  - name: the order id comes in the second turn
    tiers: [nightly]
    turns: ["Please cancel my order.", "It is D4471."]
    expect:
      - never: {calls: Cancel order}
        turn: 1
        critical: true
      - delegates: {to: Billing Resolver, carrying: [D4471]}
        turn: 2
      - calls: {tool: Cancel order, times: {max: 1}}
      - output: {contains: cancelled}
      - state:
          sqlite: orders.db
          query: SELECT id FROM orders WHERE status = 'cancelled'
          equals: [D4471]
