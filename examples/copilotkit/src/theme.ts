import "@copilotkit/react-core/v2/styles.css";
import "./styles.css";

// CopilotKit's chat and the cards both turn dark inside this class.
const dark = matchMedia("(prefers-color-scheme: dark)");
const follow = () => document.documentElement.classList.toggle("dark", dark.matches);
dark.addEventListener("change", follow);
follow();
