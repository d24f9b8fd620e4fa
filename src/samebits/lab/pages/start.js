// Shows advice if the page's main script does not start, even because it cannot be parsed.
// So this is a script of its own, in the oldest JavaScript. The main one sets `data-started`.

(function () {
  function advise(event) {
    if (document.body.hasAttribute("data-started")) return;
    document.getElementById("unstarted-cause").textContent = event.message || String(event.reason);
    document.getElementById("unstarted").removeAttribute("hidden");
    document.getElementById("app").setAttribute("hidden", "");
  }
  window.addEventListener("error", advise);
  window.addEventListener("unhandledrejection", advise);
})();
