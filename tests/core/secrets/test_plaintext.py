"""Recognising the plaintext of an encrypted file in another file."""

from agentkit.core.secrets.plaintext import Plaintext, stripped_lines

PASSWORD = "tangerine-Walrus-41"
NOTES = "walrus one\nwalrus two\nwalrus three\nwalrus four\nwalrus five\n"


def test_an_example_may_share_comments_and_usual_settings_but_nothing_else():
    comment = "# Settings for the production environment. Keep this file encrypted.\n"
    usual = f"{comment}database:\n  adapter: postgresql\n  port: 5432\n"
    private = (f"password: {PASSWORD}", "host: db.acme.example", "pin: 4821", "# was: 1234")
    source = Plaintext((usual + "\n".join(private)).encode())

    def reveals(source, text):
        return source.is_revealed_by(source.pieces_in(text.encode(), stripped_lines(text.encode())))

    assert not reveals(source, f"{usual}password: CHANGEME\nhost: localhost\n")
    assert all(reveals(source, usual + line) for line in private)
    assert reveals(Plaintext((comment + NOTES).encode()), comment)
