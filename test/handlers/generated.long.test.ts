import { agreement, damage } from "./agreement.ts";

agreement(150);
damage(3000);
