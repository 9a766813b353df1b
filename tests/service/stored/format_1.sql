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
INSERT INTO "documents" VALUES(1,CAST('thread:saved' AS BLOB),'4a2b08ecc105',NULL,CAST('{"id":"saved","owner":"local","agent":"default","nonce":"a102ac26","created_at":1798171259.429887,"updated_at":1798171259.6510994,"events":31,"versions":["b1d78cb84cfa","8b51d07cd746","283da72cafb1","f1f673bb20de","a5d935ed9f94","3d1a6e690a00","42e79940723f","2d2a37ab8616","4a2b08ecc105"]}' AS BLOB));
CREATE TABLE events (
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    position INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (document, position)
);
INSERT INTO "events" VALUES(1,0,CAST('{"seq":1,"runId":"970d2becd04b4cd8baca9a6eb9fb1fc7","event":{"type":"RUN_STARTED","threadId":"saved","runId":"970d2becd04b4cd8baca9a6eb9fb1fc7"}}' AS BLOB));
INSERT INTO "events" VALUES(1,1,CAST('{"seq":2,"runId":"970d2becd04b4cd8baca9a6eb9fb1fc7","event":{"type":"STATE_DELTA","delta":[{"op":"add","path":"/paid","value":0}]}}' AS BLOB));
INSERT INTO "events" VALUES(1,2,CAST('{"seq":3,"runId":"970d2becd04b4cd8baca9a6eb9fb1fc7","event":{"type":"TEXT_MESSAGE_START","messageId":"a102ac26-38aa95121a31","role":"assistant"}}' AS BLOB));
INSERT INTO "events" VALUES(1,3,CAST('{"seq":4,"runId":"970d2becd04b4cd8baca9a6eb9fb1fc7","event":{"type":"TEXT_MESSAGE_CONTENT","messageId":"a102ac26-38aa95121a31","delta":"Hello."}}' AS BLOB));
INSERT INTO "events" VALUES(1,4,CAST('{"seq":5,"runId":"970d2becd04b4cd8baca9a6eb9fb1fc7","event":{"type":"TEXT_MESSAGE_END","messageId":"a102ac26-38aa95121a31"}}' AS BLOB));
INSERT INTO "events" VALUES(1,5,CAST('{"seq":6,"runId":"970d2becd04b4cd8baca9a6eb9fb1fc7","event":{"type":"RUN_FINISHED","threadId":"saved","runId":"970d2becd04b4cd8baca9a6eb9fb1fc7","metadata":{"status":"finished"}}}' AS BLOB));
INSERT INTO "events" VALUES(1,6,CAST('{"seq":7,"runId":"bd0618147810472cbcc6012ee33c17e0","event":{"type":"RUN_STARTED","threadId":"saved","runId":"bd0618147810472cbcc6012ee33c17e0"}}' AS BLOB));
INSERT INTO "events" VALUES(1,7,CAST('{"seq":8,"runId":"bd0618147810472cbcc6012ee33c17e0","event":{"type":"REASONING_START","messageId":"reasoning-a102ac26-88dbe9d1d036"}}' AS BLOB));
INSERT INTO "events" VALUES(1,8,CAST('{"seq":9,"runId":"bd0618147810472cbcc6012ee33c17e0","event":{"type":"REASONING_MESSAGE_START","messageId":"reasoning-a102ac26-88dbe9d1d036","role":"reasoning"}}' AS BLOB));
INSERT INTO "events" VALUES(1,9,CAST('{"seq":10,"runId":"bd0618147810472cbcc6012ee33c17e0","event":{"type":"REASONING_MESSAGE_CONTENT","messageId":"reasoning-a102ac26-88dbe9d1d036","delta":"They want 1."}}' AS BLOB));
INSERT INTO "events" VALUES(1,10,CAST('{"seq":11,"runId":"bd0618147810472cbcc6012ee33c17e0","event":{"type":"REASONING_MESSAGE_END","messageId":"reasoning-a102ac26-88dbe9d1d036"}}' AS BLOB));
INSERT INTO "events" VALUES(1,11,CAST('{"seq":12,"runId":"bd0618147810472cbcc6012ee33c17e0","event":{"type":"REASONING_END","messageId":"reasoning-a102ac26-88dbe9d1d036"}}' AS BLOB));
INSERT INTO "events" VALUES(1,12,CAST('{"seq":13,"runId":"bd0618147810472cbcc6012ee33c17e0","event":{"type":"TEXT_MESSAGE_START","messageId":"a102ac26-88dbe9d1d036","role":"assistant"}}' AS BLOB));
INSERT INTO "events" VALUES(1,13,CAST('{"seq":14,"runId":"bd0618147810472cbcc6012ee33c17e0","event":{"type":"TEXT_MESSAGE_CONTENT","messageId":"a102ac26-88dbe9d1d036","delta":"Paying."}}' AS BLOB));
INSERT INTO "events" VALUES(1,14,CAST('{"seq":15,"runId":"bd0618147810472cbcc6012ee33c17e0","event":{"type":"TEXT_MESSAGE_END","messageId":"a102ac26-88dbe9d1d036"}}' AS BLOB));
INSERT INTO "events" VALUES(1,15,CAST('{"seq":16,"runId":"bd0618147810472cbcc6012ee33c17e0","event":{"type":"TOOL_CALL_START","toolCallId":"4vDGM0t0x","toolCallName":"pay","parentMessageId":"a102ac26-88dbe9d1d036"}}' AS BLOB));
INSERT INTO "events" VALUES(1,16,CAST('{"seq":17,"runId":"bd0618147810472cbcc6012ee33c17e0","event":{"type":"TOOL_CALL_ARGS","toolCallId":"4vDGM0t0x","delta":"{\"amount\":1}"}}' AS BLOB));
INSERT INTO "events" VALUES(1,17,CAST('{"seq":18,"runId":"bd0618147810472cbcc6012ee33c17e0","event":{"type":"TOOL_CALL_END","toolCallId":"4vDGM0t0x"}}' AS BLOB));
INSERT INTO "events" VALUES(1,18,CAST('{"seq":19,"runId":"bd0618147810472cbcc6012ee33c17e0","event":{"type":"RUN_FINISHED","threadId":"saved","runId":"bd0618147810472cbcc6012ee33c17e0","metadata":{"status":"paused"}}}' AS BLOB));
INSERT INTO "events" VALUES(1,19,CAST('{"seq":20,"runId":"b384231732b149fe82fda36d9c0c431a","event":{"type":"RUN_STARTED","threadId":"saved","runId":"b384231732b149fe82fda36d9c0c431a"}}' AS BLOB));
INSERT INTO "events" VALUES(1,20,CAST('{"seq":21,"runId":"b384231732b149fe82fda36d9c0c431a","event":{"type":"STATE_DELTA","delta":[{"op":"replace","path":"/paid","value":2}]}}' AS BLOB));
INSERT INTO "events" VALUES(1,21,CAST('{"seq":22,"runId":"b384231732b149fe82fda36d9c0c431a","event":{"type":"TOOL_CALL_RESULT","messageId":"result-4vDGM0t0x","toolCallId":"4vDGM0t0x","content":"paid 2","role":"tool"}}' AS BLOB));
INSERT INTO "events" VALUES(1,22,CAST('{"seq":23,"runId":"b384231732b149fe82fda36d9c0c431a","event":{"type":"TEXT_MESSAGE_START","messageId":"a102ac26-56a0574c4e3a","role":"assistant"}}' AS BLOB));
INSERT INTO "events" VALUES(1,23,CAST('{"seq":24,"runId":"b384231732b149fe82fda36d9c0c431a","event":{"type":"TEXT_MESSAGE_CONTENT","messageId":"a102ac26-56a0574c4e3a","delta":"Paid."}}' AS BLOB));
INSERT INTO "events" VALUES(1,24,CAST('{"seq":25,"runId":"b384231732b149fe82fda36d9c0c431a","event":{"type":"TEXT_MESSAGE_END","messageId":"a102ac26-56a0574c4e3a"}}' AS BLOB));
INSERT INTO "events" VALUES(1,25,CAST('{"seq":26,"runId":"b384231732b149fe82fda36d9c0c431a","event":{"type":"RUN_FINISHED","threadId":"saved","runId":"b384231732b149fe82fda36d9c0c431a","metadata":{"status":"finished"}}}' AS BLOB));
INSERT INTO "events" VALUES(1,26,CAST('{"seq":27,"runId":"00b4568d3c834047823c85ec3cc0bead","event":{"type":"RUN_STARTED","threadId":"saved","runId":"00b4568d3c834047823c85ec3cc0bead"}}' AS BLOB));
INSERT INTO "events" VALUES(1,27,CAST('{"seq":28,"runId":"00b4568d3c834047823c85ec3cc0bead","event":{"type":"TOOL_CALL_START","toolCallId":"XuhYMULyz","toolCallName":"pay","parentMessageId":"a102ac26-dee0e50919ef"}}' AS BLOB));
INSERT INTO "events" VALUES(1,28,CAST('{"seq":29,"runId":"00b4568d3c834047823c85ec3cc0bead","event":{"type":"TOOL_CALL_ARGS","toolCallId":"XuhYMULyz","delta":"{\"amount\":3}"}}' AS BLOB));
INSERT INTO "events" VALUES(1,29,CAST('{"seq":30,"runId":"00b4568d3c834047823c85ec3cc0bead","event":{"type":"TOOL_CALL_END","toolCallId":"XuhYMULyz"}}' AS BLOB));
INSERT INTO "events" VALUES(1,30,CAST('{"seq":31,"runId":"00b4568d3c834047823c85ec3cc0bead","event":{"type":"RUN_FINISHED","threadId":"saved","runId":"00b4568d3c834047823c85ec3cc0bead","metadata":{"status":"paused"}}}' AS BLOB));
CREATE TABLE journal (
    position INTEGER PRIMARY KEY,
    key BLOB NOT NULL,
    body BLOB NOT NULL
);
INSERT INTO "journal" VALUES(1,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"b39065d8f249a9fdf4992f62","type":"proposal","at":"2026-12-25T04:00:59.530Z","actor":"local","threadId":"saved","toolCallId":"4vDGM0t0x","toolName":"pay","approvalId":"8b516b45057f555174b7f743","detail":{"args":{"amount":1}}}}' AS BLOB));
INSERT INTO "journal" VALUES(2,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"5878bf8f6b2ca436cfbf6adc","type":"verdict","at":"2026-12-25T04:00:59.530Z","threadId":"saved","toolCallId":"4vDGM0t0x","toolName":"pay","approvalId":"8b516b45057f555174b7f743","detail":{"action":"ask"}}}' AS BLOB));
INSERT INTO "journal" VALUES(3,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"1f6e0ea04edf9185f61b73f8","type":"approval_required","at":"2026-12-25T04:00:59.530Z","actor":"local","threadId":"saved","toolCallId":"4vDGM0t0x","toolName":"pay","approvalId":"8b516b45057f555174b7f743","detail":{}},"approval":{"id":"8b516b45057f555174b7f743","kind":"approval","toolName":"pay","args":{"amount":1},"description":"Pay 1","parameters":{"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"required":["amount"],"type":"object"},"decisions":["approve","edit","reject"],"preview":{"before":0,"after":1},"canRemember":true,"selfApproval":true,"approverRoles":[],"status":"pending","threadId":"saved","toolCallId":"4vDGM0t0x","digest":"a048dd6ce2f11e017ccf53b2e038015230101e759bb7a5257581d52a77c9d17f","requestedBy":"local","requestedAt":"2026-12-25T04:00:59.522Z","approverUsers":[],"remember":false}}' AS BLOB));
INSERT INTO "journal" VALUES(4,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"91858df21822ac89f44fcae5","type":"verdict","at":"2026-12-25T04:00:59.575Z","threadId":"saved","toolCallId":"4vDGM0t0x","toolName":"pay","approvalId":"8b516b45057f555174b7f743","detail":{"action":"allow"}}}' AS BLOB));
INSERT INTO "journal" VALUES(5,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"eb82dc4bb02f4cfb93587e4e","type":"approval_decision","at":"2026-12-25T04:00:59.575Z","actor":"local","threadId":"saved","toolCallId":"4vDGM0t0x","toolName":"pay","approvalId":"8b516b45057f555174b7f743","detail":{"status":"approved","reason":"More.","args":{"amount":2},"originalArgs":{"amount":1},"digest":"d601cc3b79bd595adcc7fb4352ab7a830a35d419922edba0ae7d68575f9741d7"}},"approval":{"id":"8b516b45057f555174b7f743","kind":"approval","toolName":"pay","args":{"amount":2},"description":"Pay 2","parameters":{"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"required":["amount"],"type":"object"},"decisions":["approve","edit","reject"],"preview":{"before":0,"after":2},"canRemember":true,"selfApproval":true,"approverRoles":[],"status":"approved","decidedBy":"local","decidedAt":"2026-12-25T04:00:59.573Z","reason":"More.","edited":true,"threadId":"saved","toolCallId":"4vDGM0t0x","digest":"d601cc3b79bd595adcc7fb4352ab7a830a35d419922edba0ae7d68575f9741d7","requestedBy":"local","requestedAt":"2026-12-25T04:00:59.522Z","approverUsers":[],"originalArgs":{"amount":1},"remember":false,"outcome":{"status":"running"}}}' AS BLOB));
INSERT INTO "journal" VALUES(6,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"3975b4fad60f6cb9cd5f3a07","type":"execution","at":"2026-12-25T04:00:59.575Z","threadId":"saved","toolCallId":"4vDGM0t0x","toolName":"pay","approvalId":"8b516b45057f555174b7f743","detail":{"args":{"amount":2}}}}' AS BLOB));
INSERT INTO "journal" VALUES(7,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"e3ab00477b76c55cbff421ce","type":"outcome","at":"2026-12-25T04:00:59.586Z","threadId":"saved","toolCallId":"4vDGM0t0x","toolName":"pay","approvalId":"8b516b45057f555174b7f743","detail":{"status":"done","result":"paid 2"}},"approval":{"id":"8b516b45057f555174b7f743","kind":"approval","toolName":"pay","args":{"amount":2},"description":"Pay 2","parameters":{"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"required":["amount"],"type":"object"},"decisions":["approve","edit","reject"],"preview":{"before":0,"after":2},"canRemember":true,"selfApproval":true,"approverRoles":[],"status":"approved","decidedBy":"local","decidedAt":"2026-12-25T04:00:59.573Z","reason":"More.","edited":true,"threadId":"saved","toolCallId":"4vDGM0t0x","digest":"d601cc3b79bd595adcc7fb4352ab7a830a35d419922edba0ae7d68575f9741d7","requestedBy":"local","requestedAt":"2026-12-25T04:00:59.522Z","approverUsers":[],"originalArgs":{"amount":1},"remember":false,"outcome":{"status":"done","result":"paid 2"}}}' AS BLOB));
INSERT INTO "journal" VALUES(8,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"90fc1e873633ffab7e8ed89e","type":"proposal","at":"2026-12-25T04:00:59.651Z","actor":"local","threadId":"saved","toolCallId":"XuhYMULyz","toolName":"pay","approvalId":"3dd5cc30450a29f9af1ae8e5","detail":{"args":{"amount":3}}}}' AS BLOB));
INSERT INTO "journal" VALUES(9,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"4c294acc21e581c6b9ff1971","type":"verdict","at":"2026-12-25T04:00:59.651Z","threadId":"saved","toolCallId":"XuhYMULyz","toolName":"pay","approvalId":"3dd5cc30450a29f9af1ae8e5","detail":{"action":"ask"}}}' AS BLOB));
INSERT INTO "journal" VALUES(10,CAST('thread:saved' AS BLOB),CAST('{"audience":["user:local"],"entry":{"id":"104e305336788181192308b0","type":"approval_required","at":"2026-12-25T04:00:59.651Z","actor":"local","threadId":"saved","toolCallId":"XuhYMULyz","toolName":"pay","approvalId":"3dd5cc30450a29f9af1ae8e5","detail":{}},"approval":{"id":"3dd5cc30450a29f9af1ae8e5","kind":"approval","toolName":"pay","args":{"amount":3},"description":"Pay 3","parameters":{"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"required":["amount"],"type":"object"},"decisions":["approve","edit","reject"],"preview":{"before":0,"after":3},"canRemember":true,"selfApproval":true,"approverRoles":[],"status":"pending","threadId":"saved","toolCallId":"XuhYMULyz","digest":"4b7c7c736f188ac7ff15acc0a62aabc8751a0fef2b3e5e5b929eb79bce43e8b0","requestedBy":"local","requestedAt":"2026-12-25T04:00:59.647Z","approverUsers":[],"remember":false}}' AS BLOB));
CREATE TABLE parts (
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    position INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (document, position)
);
INSERT INTO "parts" VALUES(1,0,CAST('{"type":"state","value":{"paid":2},"changed_by":"result-4vDGM0t0x"}' AS BLOB));
INSERT INTO "parts" VALUES(1,1,CAST('{"type":"setup","context":[["page","checkout"]]}' AS BLOB));
INSERT INTO "parts" VALUES(1,2,CAST('{"type":"message","id":"030d50abe0324f34b74a553f94fe4463","content":"Pay 1."}' AS BLOB));
INSERT INTO "parts" VALUES(1,3,CAST('{"type":"run","id":"970d2becd04b4cd8baca9a6eb9fb1fc7","agent":"default","started_at":1798171259.430232,"first_event":0,"status":"finished","ended_at":1798171259.450398,"turns":1}' AS BLOB));
INSERT INTO "parts" VALUES(1,4,CAST('{"type":"turn","id":"a102ac26-38aa95121a31","cut":true}' AS BLOB));
INSERT INTO "parts" VALUES(1,5,CAST('{"type":"run","id":"bd0618147810472cbcc6012ee33c17e0","agent":"default","started_at":1798171259.5104852,"first_event":6,"status":"paused","ended_at":1798171259.5301983,"turns":1}' AS BLOB));
INSERT INTO "parts" VALUES(1,6,CAST('{"type":"turn","id":"a102ac26-88dbe9d1d036","text":"Paying.","calls":[{"id":"4vDGM0t0x","name":"pay","arguments":"{\"amount\":2}","status":"done","result":"paid 2","note":"A person changed this call''s arguments before approving it. You proposed {\"amount\":1}; they approved {\"amount\":2}.","signature":"2c45d572e8d486bc","ask":{"id":"8b516b45057f555174b7f743","description":"Pay 2","at":1798171259.5227318,"preview":{"before":0,"after":2},"parameters":{"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"required":["amount"],"type":"object"},"choices":["approve","edit","reject"],"rememberable":true,"decision":{"ruling":"approved","at":1798171259.5731173,"by":"local","reason":"More.","original_arguments":"{\"amount\":1}","context":{"a":1}}}}],"reasoning":"They want 1."}' AS BLOB));
INSERT INTO "parts" VALUES(1,7,CAST('{"type":"run","id":"b384231732b149fe82fda36d9c0c431a","agent":"default","started_at":1798171259.5753748,"first_event":19,"status":"finished","ended_at":1798171259.596749,"turns":1}' AS BLOB));
INSERT INTO "parts" VALUES(1,8,CAST('{"type":"turn","id":"a102ac26-56a0574c4e3a","text":"Paid."}' AS BLOB));
INSERT INTO "parts" VALUES(1,9,CAST('{"type":"message","id":"6929652fa47141bca929fed5142589a4","content":"Pay 3."}' AS BLOB));
INSERT INTO "parts" VALUES(1,10,CAST('{"type":"run","id":"00b4568d3c834047823c85ec3cc0bead","agent":"default","started_at":1798171259.6389554,"first_event":26,"status":"paused","ended_at":1798171259.6510994,"turns":1}' AS BLOB));
INSERT INTO "parts" VALUES(1,11,CAST('{"type":"turn","id":"a102ac26-dee0e50919ef","calls":[{"id":"XuhYMULyz","name":"pay","arguments":"{\"amount\":3}","status":"waiting","signature":"2c45d572e8d486bc","ask":{"id":"3dd5cc30450a29f9af1ae8e5","description":"Pay 3","at":1798171259.647353,"preview":{"before":0,"after":3},"parameters":{"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"required":["amount"],"type":"object"},"choices":["approve","edit","reject"],"rememberable":true}}]}' AS BLOB));
CREATE TABLE records (
    id BLOB NOT NULL PRIMARY KEY,
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    body BLOB NOT NULL
);
INSERT INTO "records" VALUES(CAST('thread:saved' AS BLOB),1,CAST('{"order":"01798171259429887-a102ac26","audience":["user:local"],"item":{"threadId":"saved","agent":"default","owner":"local","status":"paused","title":"Pay 1.","createdAt":"2026-12-25T04:00:59.429Z","updatedAt":"2026-12-25T04:00:59.651Z"}}' AS BLOB));
INSERT INTO "records" VALUES(CAST('approval:8b516b45057f555174b7f743' AS BLOB),1,CAST('{"order":"01798171259522731-8b516b45057f555174b7f743","audience":["user:local"],"item":{"id":"8b516b45057f555174b7f743","kind":"approval","toolName":"pay","args":{"amount":2},"description":"Pay 2","parameters":{"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"required":["amount"],"type":"object"},"decisions":["approve","edit","reject"],"preview":{"before":0,"after":2},"canRemember":true,"selfApproval":true,"approverRoles":[],"status":"approved","decidedBy":"local","decidedAt":"2026-12-25T04:00:59.573Z","reason":"More.","edited":true,"threadId":"saved","toolCallId":"4vDGM0t0x","digest":"d601cc3b79bd595adcc7fb4352ab7a830a35d419922edba0ae7d68575f9741d7","requestedBy":"local","requestedAt":"2026-12-25T04:00:59.522Z","approverUsers":[],"originalArgs":{"amount":1},"remember":false,"outcome":{"status":"done","result":"paid 2"}}}' AS BLOB));
INSERT INTO "records" VALUES(CAST('approval:3dd5cc30450a29f9af1ae8e5' AS BLOB),1,CAST('{"order":"01798171259647353-3dd5cc30450a29f9af1ae8e5","audience":["user:local"],"item":{"id":"3dd5cc30450a29f9af1ae8e5","kind":"approval","toolName":"pay","args":{"amount":3},"description":"Pay 3","parameters":{"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"required":["amount"],"type":"object"},"decisions":["approve","edit","reject"],"preview":{"before":0,"after":3},"canRemember":true,"selfApproval":true,"approverRoles":[],"status":"pending","threadId":"saved","toolCallId":"XuhYMULyz","digest":"4b7c7c736f188ac7ff15acc0a62aabc8751a0fef2b3e5e5b929eb79bce43e8b0","requestedBy":"local","requestedAt":"2026-12-25T04:00:59.647Z","approverUsers":[],"remember":false}}' AS BLOB));
CREATE TABLE tags (
    record BLOB NOT NULL REFERENCES records ON DELETE CASCADE,
    tag BLOB NOT NULL,
    sort_order BLOB NOT NULL,
    PRIMARY KEY (record, tag)
) WITHOUT ROWID;
INSERT INTO "tags" VALUES(CAST('approval:8b516b45057f555174b7f743' AS BLOB),CAST('approval-of/saved' AS BLOB),CAST('01798171259522731-8b516b45057f555174b7f743' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:3dd5cc30450a29f9af1ae8e5' AS BLOB),CAST('approval-of/saved' AS BLOB),CAST('01798171259647353-3dd5cc30450a29f9af1ae8e5' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:8b516b45057f555174b7f743' AS BLOB),CAST('approval/*/*' AS BLOB),CAST('01798171259522731-8b516b45057f555174b7f743' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:3dd5cc30450a29f9af1ae8e5' AS BLOB),CAST('approval/*/*' AS BLOB),CAST('01798171259647353-3dd5cc30450a29f9af1ae8e5' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:8b516b45057f555174b7f743' AS BLOB),CAST('approval/*/user:local' AS BLOB),CAST('01798171259522731-8b516b45057f555174b7f743' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:3dd5cc30450a29f9af1ae8e5' AS BLOB),CAST('approval/*/user:local' AS BLOB),CAST('01798171259647353-3dd5cc30450a29f9af1ae8e5' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:8b516b45057f555174b7f743' AS BLOB),CAST('approval/approved/*' AS BLOB),CAST('01798171259522731-8b516b45057f555174b7f743' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:8b516b45057f555174b7f743' AS BLOB),CAST('approval/approved/user:local' AS BLOB),CAST('01798171259522731-8b516b45057f555174b7f743' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:8b516b45057f555174b7f743' AS BLOB),CAST('approval/decided/*' AS BLOB),CAST('01798171259522731-8b516b45057f555174b7f743' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:8b516b45057f555174b7f743' AS BLOB),CAST('approval/decided/user:local' AS BLOB),CAST('01798171259522731-8b516b45057f555174b7f743' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:3dd5cc30450a29f9af1ae8e5' AS BLOB),CAST('approval/pending/*' AS BLOB),CAST('01798171259647353-3dd5cc30450a29f9af1ae8e5' AS BLOB));
INSERT INTO "tags" VALUES(CAST('approval:3dd5cc30450a29f9af1ae8e5' AS BLOB),CAST('approval/pending/user:local' AS BLOB),CAST('01798171259647353-3dd5cc30450a29f9af1ae8e5' AS BLOB));
INSERT INTO "tags" VALUES(CAST('thread:saved' AS BLOB),CAST('thread/*/*/*' AS BLOB),CAST('01798171259429887-a102ac26' AS BLOB));
INSERT INTO "tags" VALUES(CAST('thread:saved' AS BLOB),CAST('thread/*/*/user:local' AS BLOB),CAST('01798171259429887-a102ac26' AS BLOB));
INSERT INTO "tags" VALUES(CAST('thread:saved' AS BLOB),CAST('thread/*/default/*' AS BLOB),CAST('01798171259429887-a102ac26' AS BLOB));
INSERT INTO "tags" VALUES(CAST('thread:saved' AS BLOB),CAST('thread/*/default/user:local' AS BLOB),CAST('01798171259429887-a102ac26' AS BLOB));
INSERT INTO "tags" VALUES(CAST('thread:saved' AS BLOB),CAST('thread/paused/*/*' AS BLOB),CAST('01798171259429887-a102ac26' AS BLOB));
INSERT INTO "tags" VALUES(CAST('thread:saved' AS BLOB),CAST('thread/paused/*/user:local' AS BLOB),CAST('01798171259429887-a102ac26' AS BLOB));
INSERT INTO "tags" VALUES(CAST('thread:saved' AS BLOB),CAST('thread/paused/default/*' AS BLOB),CAST('01798171259429887-a102ac26' AS BLOB));
INSERT INTO "tags" VALUES(CAST('thread:saved' AS BLOB),CAST('thread/paused/default/user:local' AS BLOB),CAST('01798171259429887-a102ac26' AS BLOB));
CREATE INDEX schedule ON documents (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX records_by_document ON records (document);
CREATE INDEX tags_in_order ON tags (tag, sort_order);
CREATE INDEX journal_by_key ON journal (key);
COMMIT;
