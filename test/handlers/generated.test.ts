import { agreement, damage, wideNumbers } from "./agreement.ts";

agreement(3);
wideNumbers();
damage(40);
