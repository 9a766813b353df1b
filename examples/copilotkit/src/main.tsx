import "./theme";

import { StrictMode } from "react";
import { createRoot } from "react-dom/client";

import { App } from "./App";
import { headers, runtimeUrl } from "./session";
import { SignIn } from "./SignIn";

const { status } = await fetch(`${runtimeUrl}/info`, { headers });

createRoot(document.getElementById("root")!).render(
  <StrictMode>{status === 401 ? <SignIn /> : <App />}</StrictMode>,
);
