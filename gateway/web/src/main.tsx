import "./styles/theme.css";
import "./styles/base.css";
import "./ui/ui.css";

import { render } from "preact";

import { App } from "./shell/App";
import { ignoreStraySecondClicks } from "./ui/doubleClicks";

ignoreStraySecondClicks();
const root = document.getElementById("app");
if (root) render(<App />, root);
