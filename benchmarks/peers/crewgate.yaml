crew: src/support_crew/crew.py:SupportCrew
cases:
  - dataset: orders.csv
    name: "{order}"
    inputs: {customer_message: "Where is order {order}?"}
    expect:
      - output: {contains: "{status}"}
      - delegates: {to: Billing Resolver, carrying: "{order}"}
