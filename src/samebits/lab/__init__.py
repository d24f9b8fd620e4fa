"""The two pages that work in a browser alone: the lab, and verify.html. See docs/lab.md.

pages/ has their markup and scripts. evidence/ has the rules of `samebits.evidence` in JavaScript,
and the tests hold both to one corpus of bundles.
"""
