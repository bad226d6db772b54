answer_customer:
  description: |
    {history}
    A customer writes: {customer_message}
  expected_output: A short reply to the customer.
  agent: triage
