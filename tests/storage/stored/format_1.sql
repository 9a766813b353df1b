-- A store of format 1, with a finished approval and a waiting one. Never regenerate it.
PRAGMA application_id = 1212765260;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE documents (
    id INTEGER PRIMARY KEY,
    key BLOB NOT NULL UNIQUE,
    version TEXT NOT NULL,
    wake_at REAL,
    head BLOB NOT NULL
);
INSERT INTO "documents" VALUES(1,CAST('thread:saved' AS BLOB),'8a3a32974044',NULL,CAST('{"id":"saved","owner":"local","agent":"default","nonce":"482a39e3","created_at":1798174256.1945012,"updated_at":1798174256.347653,"events":31,"versions":["c0cdfa6744fc","6b171f12d9b4","5231d007e45b","5066a914afb5","62906b9bb1cd","bbfc6b79ee13","a71771a594e5","779b1b6efea7","8a3a32974044"]}' AS BLOB));
CREATE TABLE events (
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    position INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (document, position)
);
INSERT INTO "events" VALUES(1,0,CAST('{"seq":1,"runId":"4325746c02c34a7aadaa03a6e4552b38","event":{"type":"RUN_STARTED","threadId":"saved","runId":"4325746c02c34a7aadaa03a6e4552b38"}}' AS BLOB));
INSERT INTO "events" VALUES(1,1,CAST('{"seq":2,"runId":"4325746c02c34a7aadaa03a6e4552b38","event":{"type":"STATE_DELTA","delta":[{"op":"add","path":"/paid","value":0}]}}' AS BLOB));
INSERT INTO "events" VALUES(1,2,CAST('{"seq":3,"runId":"4325746c02c34a7aadaa03a6e4552b38","event":{"type":"TEXT_MESSAGE_START","messageId":"482a39e3-e1da81cc3a81","role":"assistant"}}' AS BLOB));
INSERT INTO "events" VALUES(1,3,CAST('{"seq":4,"runId":"4325746c02c34a7aadaa03a6e4552b38","event":{"type":"TEXT_MESSAGE_CONTENT","messageId":"482a39e3-e1da81cc3a81","delta":"Hello."}}' AS BLOB));
INSERT INTO "events" VALUES(1,4,CAST('{"seq":5,"runId":"4325746c02c34a7aadaa03a6e4552b38","event":{"type":"TEXT_MESSAGE_END","messageId":"482a39e3-e1da81cc3a81"}}' AS BLOB));
INSERT INTO "events" VALUES(1,5,CAST('{"seq":6,"runId":"4325746c02c34a7aadaa03a6e4552b38","event":{"type":"RUN_FINISHED","threadId":"saved","runId":"4325746c02c34a7aadaa03a6e4552b38","metadata":{"status":"finished"}}}' AS BLOB));
INSERT INTO "events" VALUES(1,6,CAST('{"seq":7,"runId":"0cb4b6d925e148c0846ef5ecbe9a5edd","event":{"type":"RUN_STARTED","threadId":"saved","runId":"0cb4b6d925e148c0846ef5ecbe9a5edd"}}' AS BLOB));
INSERT INTO "events" VALUES(1,7,CAST('{"seq":8,"runId":"0cb4b6d925e148c0846ef5ecbe9a5edd","event":{"type":"REASONING_START","messageId":"reasoning-482a39e3-0fecccc89fc8"}}' AS BLOB));
INSERT INTO "events" VALUES(1,8,CAST('{"seq":9,"runId":"0cb4b6d925e148c0846ef5ecbe9a5edd","event":{"type":"REASONING_MESSAGE_START","messageId":"reasoning-482a39e3-0fecccc89fc8","role":"reasoning"}}' AS BLOB));
INSERT INTO "events" VALUES(1,9,CAST('{"seq":10,"runId":"0cb4b6d925e148c0846ef5ecbe9a5edd","event":{"type":"REASONING_MESSAGE_CONTENT","messageId":"reasoning-482a39e3-0fecccc89fc8","delta":"They want 1."}}' AS BLOB));
INSERT INTO "events" VALUES(1,10,CAST('{"seq":11,"runId":"0cb4b6d925e148c0846ef5ecbe9a5edd","event":{"type":"REASONING_MESSAGE_END","messageId":"reasoning-482a39e3-0fecccc89fc8"}}' AS BLOB));
INSERT INTO "events" VALUES(1,11,CAST('{"seq":12,"runId":"0cb4b6d925e148c0846ef5ecbe9a5edd","event":{"type":"REASONING_END","messageId":"reasoning-482a39e3-0fecccc89fc8"}}' AS BLOB));
INSERT INTO "events" VALUES(1,12,CAST('{"seq":13,"runId":"0cb4b6d925e148c0846ef5ecbe9a5edd","event":{"type":"TEXT_MESSAGE_START","messageId":"482a39e3-0fecccc89fc8","role":"assistant"}}' AS BLOB));
INSERT INTO "events" VALUES(1,13,CAST('{"seq":14,"runId":"0cb4b6d925e148c0846ef5ecbe9a5edd","event":{"type":"TEXT_MESSAGE_CONTENT","messageId":"482a39e3-0fecccc89fc8","delta":"Paying."}}' AS BLOB));
INSERT INTO "events" VALUES(1,14,CAST('{"seq":15,"runId":"0cb4b6d925e148c0846ef5ecbe9a5edd","event":{"type":"TEXT_MESSAGE_END","messageId":"482a39e3-0fecccc89fc8"}}' AS BLOB));
INSERT INTO "events" VALUES(1,15,CAST('{"seq":16,"runId":"0cb4b6d925e148c0846ef5ecbe9a5edd","event":{"type":"TOOL_CALL_START","toolCallId":"fmofFckmC","toolCallName":"pay","parentMessageId":"482a39e3-0fecccc89fc8"}}' AS BLOB));
INSERT INTO "events" VALUES(1,16,CAST('{"seq":17,"runId":"0cb4b6d925e148c0846ef5ecbe9a5edd","event":{"type":"TOOL_CALL_ARGS","toolCallId":"fmofFckmC","delta":"{\"amount\":1}"}}' AS BLOB));
INSERT INTO "events" VALUES(1,17,CAST('{"seq":18,"runId":"0cb4b6d925e148c0846ef5ecbe9a5edd","event":{"type":"TOOL_CALL_END","toolCallId":"fmofFckmC"}}' AS BLOB));
INSERT INTO "events" VALUES(1,18,CAST('{"seq":19,"runId":"0cb4b6d925e148c0846ef5ecbe9a5edd","event":{"type":"RUN_FINISHED","threadId":"saved","runId":"0cb4b6d925e148c0846ef5ecbe9a5edd","metadata":{"status":"paused"}}}' AS BLOB));
INSERT INTO "events" VALUES(1,19,CAST('{"seq":20,"runId":"f1ef0dac883e4ae683685c1a3a4991bb","event":{"type":"RUN_STARTED","threadId":"saved","runId":"f1ef0dac883e4ae683685c1a3a4991bb"}}' AS BLOB));
INSERT INTO "events" VALUES(1,20,CAST('{"seq":21,"runId":"f1ef0dac883e4ae683685c1a3a4991bb","event":{"type":"STATE_DELTA","delta":[{"op":"replace","path":"/paid","value":2}]}}' AS BLOB));
INSERT INTO "events" VALUES(1,21,CAST('{"seq":22,"runId":"f1ef0dac883e4ae683685c1a3a4991bb","event":{"type":"TOOL_CALL_RESULT","messageId":"result-fmofFckmC","toolCallId":"fmofFckmC","content":"paid 2","role":"tool"}}' AS BLOB));
INSERT INTO "events" VALUES(1,22,CAST('{"seq":23,"runId":"f1ef0dac883e4ae683685c1a3a4991bb","event":{"type":"TEXT_MESSAGE_START","messageId":"482a39e3-448ac966cf2d","role":"assistant"}}' AS BLOB));
INSERT INTO "events" VALUES(1,23,CAST('{"seq":24,"runId":"f1ef0dac883e4ae683685c1a3a4991bb","event":{"type":"TEXT_MESSAGE_CONTENT","messageId":"482a39e3-448ac966cf2d","delta":"Paid."}}' AS BLOB));
INSERT INTO "events" VALUES(1,24,CAST('{"seq":25,"runId":"f1ef0dac883e4ae683685c1a3a4991bb","event":{"type":"TEXT_MESSAGE_END","messageId":"482a39e3-448ac966cf2d"}}' AS BLOB));
INSERT INTO "events" VALUES(1,25,CAST('{"seq":26,"runId":"f1ef0dac883e4ae683685c1a3a4991bb","event":{"type":"RUN_FINISHED","threadId":"saved","runId":"f1ef0dac883e4ae683685c1a3a4991bb","metadata":{"status":"finished"}}}' AS BLOB));
INSERT INTO "events" VALUES(1,26,CAST('{"seq":27,"runId":"da85d68903444e24b16d0ea60a65944a","event":{"type":"RUN_STARTED","threadId":"saved","runId":"da85d68903444e24b16d0ea60a65944a"}}' AS BLOB));
INSERT INTO "events" VALUES(1,27,CAST('{"seq":28,"runId":"da85d68903444e24b16d0ea60a65944a","event":{"type":"TOOL_CALL_START","toolCallId":"NISK9DvEI","toolCallName":"pay","parentMessageId":"482a39e3-dce93d661524"}}' AS BLOB));
INSERT INTO "events" VALUES(1,28,CAST('{"seq":29,"runId":"da85d68903444e24b16d0ea60a65944a","event":{"type":"TOOL_CALL_ARGS","toolCallId":"NISK9DvEI","delta":"{\"amount\":3}"}}' AS BLOB));
INSERT INTO "events" VALUES(1,29,CAST('{"seq":30,"runId":"da85d68903444e24b16d0ea60a65944a","event":{"type":"TOOL_CALL_END","toolCallId":"NISK9DvEI"}}' AS BLOB));
INSERT INTO "events" VALUES(1,30,CAST('{"seq":31,"runId":"da85d68903444e24b16d0ea60a65944a","event":{"type":"RUN_FINISHED","threadId":"saved","runId":"da85d68903444e24b16d0ea60a65944a","metadata":{"status":"paused"}}}' AS BLOB));
CREATE TABLE journal (
    position INTEGER PRIMARY KEY,
    key BLOB NOT NULL,
    body BLOB NOT NULL
);
INSERT INTO "journal" VALUES(1,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"2081e25c047ff2f87a02e835","type":"proposal","at":"2026-12-25T04:50:56.224Z","actor":"local","threadId":"saved","toolCallId":"fmofFckmC","toolName":"pay","approvalId":"3f126860d3bd116eaf51d609","detail":{"args":{"amount":1}}}}' AS BLOB));
INSERT INTO "journal" VALUES(2,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"272f03c7d61eac67cd2abfc8","type":"verdict","at":"2026-12-25T04:50:56.224Z","threadId":"saved","toolCallId":"fmofFckmC","toolName":"pay","approvalId":"3f126860d3bd116eaf51d609","detail":{"action":"ask"}}}' AS BLOB));
INSERT INTO "journal" VALUES(3,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"dfad0c4ebc34203ac0e194b8","type":"approval_required","at":"2026-12-25T04:50:56.224Z","actor":"local","threadId":"saved","toolCallId":"fmofFckmC","toolName":"pay","approvalId":"3f126860d3bd116eaf51d609","detail":{}},"approval":{"id":"3f126860d3bd116eaf51d609","kind":"approval","toolName":"pay","args":{"amount":1},"description":"Pay 1","parameters":{"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"required":["amount"],"type":"object"},"decisions":["approve","edit","reject"],"preview":{"before":0,"after":1},"canRemember":true,"selfApproval":true,"approverRoles":[],"approverUsers":[],"canDecide":true,"status":"pending","threadId":"saved","toolCallId":"fmofFckmC","digest":"a048dd6ce2f11e017ccf53b2e038015230101e759bb7a5257581d52a77c9d17f","requestedBy":"local","requestedAt":"2026-12-25T04:50:56.223Z","remember":false}}' AS BLOB));
INSERT INTO "journal" VALUES(4,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"3a9e643c8e0c76471ddfbfa2","type":"verdict","at":"2026-12-25T04:50:56.274Z","threadId":"saved","toolCallId":"fmofFckmC","toolName":"pay","approvalId":"3f126860d3bd116eaf51d609","detail":{"action":"allow"}}}' AS BLOB));
INSERT INTO "journal" VALUES(5,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"1c7b6a9b34d47d5c2f89eec9","type":"approval_decision","at":"2026-12-25T04:50:56.274Z","actor":"local","threadId":"saved","toolCallId":"fmofFckmC","toolName":"pay","approvalId":"3f126860d3bd116eaf51d609","detail":{"status":"approved","reason":"More.","args":{"amount":2},"originalArgs":{"amount":1},"digest":"d601cc3b79bd595adcc7fb4352ab7a830a35d419922edba0ae7d68575f9741d7"}},"approval":{"id":"3f126860d3bd116eaf51d609","kind":"approval","toolName":"pay","args":{"amount":2},"description":"Pay 2","parameters":{"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"required":["amount"],"type":"object"},"decisions":["approve","edit","reject"],"preview":{"before":0,"after":2},"canRemember":true,"selfApproval":true,"approverRoles":[],"approverUsers":[],"canDecide":true,"status":"approved","decidedBy":"local","decidedAt":"2026-12-25T04:50:56.274Z","reason":"More.","edited":true,"threadId":"saved","toolCallId":"fmofFckmC","digest":"d601cc3b79bd595adcc7fb4352ab7a830a35d419922edba0ae7d68575f9741d7","requestedBy":"local","requestedAt":"2026-12-25T04:50:56.223Z","originalArgs":{"amount":1},"remember":false,"outcome":{"status":"running"}}}' AS BLOB));
INSERT INTO "journal" VALUES(6,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"7a687b9e58be2849e819128e","type":"execution","at":"2026-12-25T04:50:56.274Z","threadId":"saved","toolCallId":"fmofFckmC","toolName":"pay","approvalId":"3f126860d3bd116eaf51d609","detail":{"args":{"amount":2}}}}' AS BLOB));
INSERT INTO "journal" VALUES(7,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"f8522a2b0ea236caf34f118f","type":"outcome","at":"2026-12-25T04:50:56.283Z","threadId":"saved","toolCallId":"fmofFckmC","toolName":"pay","approvalId":"3f126860d3bd116eaf51d609","detail":{"status":"done","result":"paid 2"}},"approval":{"id":"3f126860d3bd116eaf51d609","kind":"approval","toolName":"pay","args":{"amount":2},"description":"Pay 2","parameters":{"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"required":["amount"],"type":"object"},"decisions":["approve","edit","reject"],"preview":{"before":0,"after":2},"canRemember":true,"selfApproval":true,"approverRoles":[],"approverUsers":[],"canDecide":true,"status":"approved","decidedBy":"local","decidedAt":"2026-12-25T04:50:56.274Z","reason":"More.","edited":true,"threadId":"saved","toolCallId":"fmofFckmC","digest":"d601cc3b79bd595adcc7fb4352ab7a830a35d419922edba0ae7d68575f9741d7","requestedBy":"local","requestedAt":"2026-12-25T04:50:56.223Z","originalArgs":{"amount":1},"remember":false,"outcome":{"status":"done","result":"paid 2"}}}' AS BLOB));
INSERT INTO "journal" VALUES(8,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"0a1984154831cb4b01cd984d","type":"proposal","at":"2026-12-25T04:50:56.347Z","actor":"local","threadId":"saved","toolCallId":"NISK9DvEI","toolName":"pay","approvalId":"48f85889dfb6e97bcae0c6a2","detail":{"args":{"amount":3}}}}' AS BLOB));
INSERT INTO "journal" VALUES(9,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"faa011e15960e5f1511ac981","type":"verdict","at":"2026-12-25T04:50:56.347Z","threadId":"saved","toolCallId":"NISK9DvEI","toolName":"pay","approvalId":"48f85889dfb6e97bcae0c6a2","detail":{"action":"ask"}}}' AS BLOB));
INSERT INTO "journal" VALUES(10,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"6c0457a949619f3f843b0ea4","type":"approval_required","at":"2026-12-25T04:50:56.347Z","actor":"local","threadId":"saved","toolCallId":"NISK9DvEI","toolName":"pay","approvalId":"48f85889dfb6e97bcae0c6a2","detail":{}},"approval":{"id":"48f85889dfb6e97bcae0c6a2","kind":"approval","toolName":"pay","args":{"amount":3},"description":"Pay 3","parameters":{"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"required":["amount"],"type":"object"},"decisions":["approve","edit","reject"],"preview":{"before":0,"after":3},"canRemember":true,"selfApproval":true,"approverRoles":[],"approverUsers":[],"canDecide":true,"status":"pending","threadId":"saved","toolCallId":"NISK9DvEI","digest":"4b7c7c736f188ac7ff15acc0a62aabc8751a0fef2b3e5e5b929eb79bce43e8b0","requestedBy":"local","requestedAt":"2026-12-25T04:50:56.346Z","remember":false}}' AS BLOB));
CREATE TABLE parts (
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    position INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (document, position)
);
INSERT INTO "parts" VALUES(1,0,CAST('{"type":"state","value":{"paid":2},"changed_by":"result-fmofFckmC"}' AS BLOB));
INSERT INTO "parts" VALUES(1,1,CAST('{"type":"setup","context":[["page","checkout"]]}' AS BLOB));
INSERT INTO "parts" VALUES(1,2,CAST('{"type":"message","id":"745c5f3573de4e918f2c3827b36d24dd","content":"Pay 1.","former":["d64858321506286781d2cc9f"]}' AS BLOB));
INSERT INTO "parts" VALUES(1,3,CAST('{"type":"run","id":"4325746c02c34a7aadaa03a6e4552b38","agent":"default","started_at":1798174256.1945012,"first_event":0,"status":"finished","ended_at":1798174256.2109478}' AS BLOB));
INSERT INTO "parts" VALUES(1,4,CAST('{"type":"turn","id":"482a39e3-e1da81cc3a81","calls":[],"cut":true}' AS BLOB));
INSERT INTO "parts" VALUES(1,5,CAST('{"type":"run","id":"0cb4b6d925e148c0846ef5ecbe9a5edd","agent":"default","started_at":1798174256.2207582,"first_event":6,"status":"paused","ended_at":1798174256.224442}' AS BLOB));
INSERT INTO "parts" VALUES(1,6,CAST('{"type":"turn","id":"482a39e3-0fecccc89fc8","text":"Paying.","calls":[{"id":"fmofFckmC","name":"pay","arguments":"{\"amount\":2}","status":"done","result":"paid 2","note":"A person changed this call''s arguments before approving it. You proposed {\"amount\":1}; they approved {\"amount\":2}.","signature":"2c45d572e8d486bc","ask":{"id":"3f126860d3bd116eaf51d609","description":"Pay 2","at":1798174256.2237668,"preview":{"before":0,"after":2},"parameters":{"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"required":["amount"],"type":"object"},"choices":["approve","edit","reject"],"rememberable":true,"decision":{"ruling":"approved","at":1798174256.2741754,"by":"local","reason":"More.","original_arguments":"{\"amount\":1}","context":{"a":1}}}}],"reasoning":"They want 1."}' AS BLOB));
INSERT INTO "parts" VALUES(1,7,CAST('{"type":"run","id":"f1ef0dac883e4ae683685c1a3a4991bb","agent":"default","started_at":1798174256.2741754,"first_event":19,"status":"finished","ended_at":1798174256.2908967}' AS BLOB));
INSERT INTO "parts" VALUES(1,8,CAST('{"type":"turn","id":"482a39e3-448ac966cf2d","text":"Paid.","calls":[]}' AS BLOB));
INSERT INTO "parts" VALUES(1,9,CAST('{"type":"message","id":"90d03c8870ca4f0a82bba2d23d3188be","content":"Pay 3."}' AS BLOB));
INSERT INTO "parts" VALUES(1,10,CAST('{"type":"run","id":"da85d68903444e24b16d0ea60a65944a","agent":"default","started_at":1798174256.338206,"first_event":26,"status":"paused","ended_at":1798174256.347653}' AS BLOB));
INSERT INTO "parts" VALUES(1,11,CAST('{"type":"turn","id":"482a39e3-dce93d661524","calls":[{"id":"NISK9DvEI","name":"pay","arguments":"{\"amount\":3}","status":"waiting","signature":"2c45d572e8d486bc","ask":{"id":"48f85889dfb6e97bcae0c6a2","description":"Pay 3","at":1798174256.3466163,"preview":{"before":0,"after":3},"parameters":{"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"required":["amount"],"type":"object"},"choices":["approve","edit","reject"],"rememberable":true}}]}' AS BLOB));
CREATE TABLE records (
    id BLOB NOT NULL PRIMARY KEY,
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    body BLOB NOT NULL
);
INSERT INTO "records" VALUES(CAST('thread:saved' AS BLOB),1,CAST('{"order":"01798174256194501-482a39e3","audience":["user:local"],"item":{"threadId":"saved","agent":"default","owner":"local","status":"paused","title":"Pay 1.","createdAt":"2026-12-25T04:50:56.194Z","updatedAt":"2026-12-25T04:50:56.347Z"}}' AS BLOB));
INSERT INTO "records" VALUES(CAST('approval:3f126860d3bd116eaf51d609' AS BLOB),1,CAST('{"order":"01798174256223766-3f126860d3bd116eaf51d609","audience":["user:local"],"item":{"id":"3f126860d3bd116eaf51d609","kind":"approval","toolName":"pay","args":{"amount":2},"description":"Pay 2","parameters":{"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"required":["amount"],"type":"object"},"decisions":["approve","edit","reject"],"preview":{"before":0,"after":2},"canRemember":true,"selfApproval":true,"approverRoles":[],"approverUsers":[],"canDecide":true,"status":"approved","decidedBy":"local","decidedAt":"2026-12-25T04:50:56.274Z","reason":"More.","edited":true,"threadId":"saved","toolCallId":"fmofFckmC","digest":"d601cc3b79bd595adcc7fb4352ab7a830a35d419922edba0ae7d68575f9741d7","requestedBy":"local","requestedAt":"2026-12-25T04:50:56.223Z","originalArgs":{"amount":1},"remember":false,"outcome":{"status":"done","result":"paid 2"}}}' AS BLOB));
INSERT INTO "records" VALUES(CAST('approval:48f85889dfb6e97bcae0c6a2' AS BLOB),1,CAST('{"order":"01798174256346616-48f85889dfb6e97bcae0c6a2","audience":["user:local"],"item":{"id":"48f85889dfb6e97bcae0c6a2","kind":"approval","toolName":"pay","args":{"amount":3},"description":"Pay 3","parameters":{"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"required":["amount"],"type":"object"},"decisions":["approve","edit","reject"],"preview":{"before":0,"after":3},"canRemember":true,"selfApproval":true,"approverRoles":[],"approverUsers":[],"canDecide":true,"status":"pending","threadId":"saved","toolCallId":"NISK9DvEI","digest":"4b7c7c736f188ac7ff15acc0a62aabc8751a0fef2b3e5e5b929eb79bce43e8b0","requestedBy":"local","requestedAt":"2026-12-25T04:50:56.346Z","remember":false}}' AS BLOB));
CREATE TABLE tags (
    record BLOB NOT NULL REFERENCES records ON DELETE CASCADE,
    tag BLOB NOT NULL,
    sort_order BLOB NOT NULL,
    PRIMARY KEY (record, tag)
) WITHOUT ROWID;
INSERT INTO "tags" VALUES(CAST('approval:3f126860d3bd116eaf51d609' AS BLOB),CAST('approval-of/saved' AS BLOB),CAST('01798174256223766-3f126860d3bd116eaf51d609' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:48f85889dfb6e97bcae0c6a2' AS BLOB),CAST('approval-of/saved' AS BLOB),CAST('01798174256346616-48f85889dfb6e97bcae0c6a2' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:3f126860d3bd116eaf51d609' AS BLOB),CAST('approval/*/*' AS BLOB),CAST('01798174256223766-3f126860d3bd116eaf51d609' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:48f85889dfb6e97bcae0c6a2' AS BLOB),CAST('approval/*/*' AS BLOB),CAST('01798174256346616-48f85889dfb6e97bcae0c6a2' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:3f126860d3bd116eaf51d609' AS BLOB),CAST('approval/*/user:local' AS BLOB),CAST('01798174256223766-3f126860d3bd116eaf51d609' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:48f85889dfb6e97bcae0c6a2' AS BLOB),CAST('approval/*/user:local' AS BLOB),CAST('01798174256346616-48f85889dfb6e97bcae0c6a2' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:3f126860d3bd116eaf51d609' AS BLOB),CAST('approval/approved/*' AS BLOB),CAST('01798174256223766-3f126860d3bd116eaf51d609' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:3f126860d3bd116eaf51d609' AS BLOB),CAST('approval/approved/user:local' AS BLOB),CAST('01798174256223766-3f126860d3bd116eaf51d609' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:3f126860d3bd116eaf51d609' AS BLOB),CAST('approval/decided/*' AS BLOB),CAST('01798174256223766-3f126860d3bd116eaf51d609' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:3f126860d3bd116eaf51d609' AS BLOB),CAST('approval/decided/user:local' AS BLOB),CAST('01798174256223766-3f126860d3bd116eaf51d609' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:48f85889dfb6e97bcae0c6a2' AS BLOB),CAST('approval/pending/*' AS BLOB),CAST('01798174256346616-48f85889dfb6e97bcae0c6a2' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:48f85889dfb6e97bcae0c6a2' AS BLOB),CAST('approval/pending/user:local' AS BLOB),CAST('01798174256346616-48f85889dfb6e97bcae0c6a2' AS BLOB));
INSERT INTO "tags" VALUES(CAST('thread:saved' AS BLOB),CAST('thread/*/*/*' AS BLOB),CAST('01798174256194501-482a39e3' AS BLOB));
INSERT INTO "tags" VALUES(CAST('thread:saved' AS BLOB),CAST('thread/*/*/user:local' AS BLOB),CAST('01798174256194501-482a39e3' AS BLOB));
INSERT INTO "tags" VALUES(CAST('thread:saved' AS BLOB),CAST('thread/*/default/*' AS BLOB),CAST('01798174256194501-482a39e3' AS BLOB));
INSERT INTO "tags" VALUES(CAST('thread:saved' AS BLOB),CAST('thread/*/default/user:local' AS BLOB),CAST('01798174256194501-482a39e3' AS BLOB));
INSERT INTO "tags" VALUES(CAST('thread:saved' AS BLOB),CAST('thread/paused/*/*' AS BLOB),CAST('01798174256194501-482a39e3' AS BLOB));
INSERT INTO "tags" VALUES(CAST('thread:saved' AS BLOB),CAST('thread/paused/*/user:local' AS BLOB),CAST('01798174256194501-482a39e3' AS BLOB));
INSERT INTO "tags" VALUES(CAST('thread:saved' AS BLOB),CAST('thread/paused/default/*' AS BLOB),CAST('01798174256194501-482a39e3' AS BLOB));
INSERT INTO "tags" VALUES(CAST('thread:saved' AS BLOB),CAST('thread/paused/default/user:local' AS BLOB),CAST('01798174256194501-482a39e3' AS BLOB));
CREATE INDEX schedule ON documents (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX records_by_document ON records (document);
CREATE INDEX tags_in_order ON tags (tag, sort_order);
CREATE INDEX journal_by_key ON journal (key);
COMMIT;
