import "../theme";
import "./document.css";

import { StrictMode } from "react";
import { createRoot } from "react-dom/client";

import { headers, runtimeUrl } from "../session";
import { SignIn } from "../SignIn";
import { Editor } from "./Editor";

const { status } = await fetch(`${runtimeUrl}/info`, { headers });

createRoot(document.getElementById("root")!).render(
  <StrictMode>{status === 401 ? <SignIn /> : <Editor />}</StrictMode>,
);
