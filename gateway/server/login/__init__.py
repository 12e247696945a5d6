"""Who a client is.

logins       checks a token, password or certificate
revocation   ends the connections whose credential has ended
"""
