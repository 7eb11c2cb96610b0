"""The web inbox: pages rendered on the server, where reviewers sign in, read and decide.

Only a POST signs in or decides, so a link preview or a prefetch changes nothing. A form needs a token tied to the
sign-in, and `guards` checks its origin, and the host against DNS rebinding. All text is escaped, and pages may not be
framed, cached or load from elsewhere. The cookie does not work on the API, nor a bearer key here.
"""
