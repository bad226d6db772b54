answer_customer:
  description: "A customer writes: {customer_message}"
  expected_output: A short reply to the customer.
  agent: triage
