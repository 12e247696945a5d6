"""Who a client is.

logins       checks a token, password or certificate
sessions     a browser's sessions, and the links that sign one in
revocation   ends the connections whose credential has ended
"""
