// The script of the page that a browser gets if its token is missing or old.

const input = document.querySelector("input");

input.addEventListener("input", () => input.setCustomValidity(""));
input.form.addEventListener("submit", (event) => {
  event.preventDefault();
  // Only the token is used. Behind a tunnel, the printed port is not this page's port.
  const token = input.value.match(/token=([\w-]+)/)?.[1];
  if (token) {
    location.assign(`/?token=${token}${location.hash}`);
  } else {
    input.setCustomValidity("Paste the whole address, including its token.");
    input.reportValidity();
  }
});
