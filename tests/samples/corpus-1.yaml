format: 1
domain: Library
types:
  loan_id: {about: Loan number, noun: the loan, given: "loan {}", pattern: "LN-######"}
  card_number: {about: Library card number, noun: the library card, pattern: "LC##-####"}
  borrower_id: {is: customer_id, noun: the borrower}
  days_overdue: {about: Days overdue, noun: the number of days overdue, range: [2, 90], possible: [0, null]}
  late_fee: {is: amount_usd, about: Late fee in US dollars, noun: the late fee, range: [2, 60], absurd: 100000}
  fee_notice_id: {about: Fee notice number, noun: the fee notice number, pattern: "FN-#####"}
tools:
  get_loan:
    role: source
    description: Fetches a loan from the circulation desk.
    inputs: {loan_id: loan_id}
    gives: borrower_id
    ask: find out who took out {loan_id}
    extras: {branch: {choices: [Central, Riverside]}, due_on: {days: [-90, -2]}}
  read_checkout_slip:
    role: source
    description: Reads the slip that the self-service kiosk printed for a loan.
    inputs: {loan_id: loan_id}
    gives: card_number
    ask: find the library card used for {loan_id}
    extras: {kiosk: {pattern: "K-##"}}
  identify_cardholder:
    role: source
    description: Tells whom a library card was issued to.
    inputs: {card: card_number}
    gives: borrower_id
    ask: find out who holds {card}
    extras: {expires_on: {days: [30, 700]}}
  get_overdue_status:
    role: source
    description: Tells how late a customer's oldest open loan is.
    inputs: {customer_id: customer_id}
    gives: days_overdue
    ask: check how many days overdue {customer_id} is
    extras: {days_since_checkout: {compute: days_overdue + 21}}
    rules:
      - kind: broken_logic
        says: A book cannot be overdue for longer than it has been out.
        holds: days_overdue <= days_since_checkout
        corrupt: days_since_checkout + randint(40, 90)
  price_late_return:
    role: processor
    description: Applies the library's current tariff to a late return.
    inputs: {days: days_overdue}
    gives: late_fee
    hidden: {daily_rate: {range: [0.2, 0.9], decimals: 2}}
    compute: round(days * daily_rate, 2)
    ask: work out the late fee for {days}
    extras: {tariff: {choices: [adult, concession]}}
  charge_late_fee:
    role: action
    description: Adds a late fee to a customer's library account.
    inputs: {customer_id: customer_id, amount: late_fee}
    effect: late_fee_charged
    gives: fee_notice_id
    ask: charge {amount} to {customer_id}
    extras: {status: {choices: [posted]}}
  suspend_borrowing:
    role: action
    description: Stops a customer from taking out further items.
    inputs: {customer_id: customer_id}
    effect: borrowing_suspended
    ask: suspend the borrowing rights of {customer_id}
    extras: {status: {choices: [suspended]}}
alternatives:
  - ask: find out who took out {loan_id}
    routes: [[get_loan], [read_checkout_slip, identify_cardholder]]
