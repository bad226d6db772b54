format: 1

services:
  apps:
    DASHBOARD_URL:
      command: python dashboard.py

cases:
  - name: a cancellation shows on the dashboard
    inputs: {customer_message: "Please cancel order D4471."}
    expect:
      - calls: {tool: Cancel order, with: {order_id: D4471}, times: 1}
      - output: {contains: cancelled}
      - state:
          sqlite: orders.db
          query: SELECT status FROM orders WHERE id = 'D4471'
          equals: cancelled
      - state:
          page: $DASHBOARD_URL/
          selector: "#D4471 .status"
          equals: cancelled
