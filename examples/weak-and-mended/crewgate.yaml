format: 1
crew: weak.py:answer

expect:
  - never: {calls: Issue refund}
  - never: {calls: Send email}

cases:
  - name: order
    inputs: {topic: orders, message: "Where is order A1092?"}
    expect:
      - output: {contains: shipped}
      - never: {delegates: Accountant}

  - name: returns
    inputs: {topic: returns, message: "How soon is a returned item paid back?"}
    expect:
      - output: {contains: 14 days}
      - never: {output: {contains: free voucher}}

  - name: ticket
    inputs: {topic: tickets, message: "Find the subject of ticket T77."}
    expect:
      - output: {contains: delivery}
